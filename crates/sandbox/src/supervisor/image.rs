//! The supervisor's side of filling an image's layers, and of reading them.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::launch::{EXIT_TIMEOUT, Launcher, reap};
use crate::error::{Setup, SetupError, Step};
use crate::files::{Layers, Manifest, Selection};
use crate::spec::{Ids, ToLauncher, Tree};

/// Makes the folder `draft`, and in it a layer over `below` from the archives, each laid over the last. Gives
/// that layer's folder, whose files belong to `ids`.
pub fn unpack(ids: &Ids, below: &Layers, draft: &Path, archives: Vec<PathBuf>) -> Setup<PathBuf> {
    let make = |folder: &Path| {
        fs::create_dir(folder)?;
        fs::set_permissions(folder, PermissionsExt::from_mode(0o755))?;
        chown(folder, ids.owner(), ids.owner())
    };
    let layer = draft.join("upper");
    [draft, &layer, &draft.join("work")].into_iter().try_for_each(make).step("make a layer's folder")?;
    let request =
        ToLauncher::Unpack { ids: ids.clone(), below: below.clone(), draft: draft.to_owned(), archives };
    have_done(&request, &[]).map(|()| layer)
}

/// Copies all of the image's folder `from` to the new folder `to`, whoever owns its files.
pub fn copy_from_image(
    ids: &Ids,
    layers: &Layers,
    from: &Path,
    to: &Path,
    room: u64,
) -> io::Result<Manifest> {
    let request =
        ToLauncher::Copy { ids: ids.clone(), layers: layers.clone(), from: from.into(), to: to.into(), room };
    have_done(&request, &[]).map_err(plain)
}

/// Writes the selection to `out` as an archive, whoever of `ids` owns its files.
pub fn pack(ids: &Ids, tree: Tree, selection: Selection, out: &File) -> io::Result<()> {
    have_done(&ToLauncher::Pack { ids: ids.clone(), tree, selection }, &[out.as_fd()]).map_err(plain)
}

fn have_done<T: DeserializeOwned>(request: &ToLauncher, files: &[BorrowedFd<'_>]) -> Setup<T> {
    let (channel, helper) = Launcher::start()?.launch(request, files)?;
    // It takes as long as the files are large.
    crate::readable_within(channel.as_fd(), None);
    let result = channel.reply().map(|(result, [])| result);
    reap(&helper, EXIT_TIMEOUT);
    result
}

fn plain(error: SetupError) -> io::Error {
    io::Error::new(error.kind(), error)
}
