//! The supervisor's side of unpacking an image, and of copying from one.

use std::fs;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::launch::{Launcher, reap};
use crate::error::{Setup, Step};
use crate::files::{Manifest, copy_whole};
use crate::spec::{Ids, ToLauncher};

/// Makes `folder`, and lays the archives in it, each over the last. Its files then belong to `ids`.
pub fn unpack(ids: &Ids, folder: &Path, layers: Vec<PathBuf>) -> Setup<()> {
    let make = || {
        fs::create_dir(folder)?;
        fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
        std::os::unix::fs::chown(folder, ids.owner(), ids.owner())
    };
    make().step("make the image's folder")?;
    let (channel, helper) = Launcher::start()?
        .launch(&ToLauncher::Unpack { ids: ids.clone(), folder: folder.to_owned(), layers }, &[])?;
    let unpacked = channel.reply().map(|((), [])| ());
    reap(&helper, Duration::from_secs(30));
    unpacked
}

/// Copies all of an unpacked image's folder `from` to the new folder `to`, whoever owns its files.
pub fn copy_from_image(ids: &Ids, from: &Path, to: &Path, room: u64) -> io::Result<Manifest> {
    if ids.owner().is_some() {
        return copy_whole(from, to, ids.owner(), room);
    }
    // Only in a user namespace with the image's ids can an ordinary user read what those keep to themselves.
    let request = ToLauncher::Copy { ids: ids.clone(), from: from.to_owned(), to: to.to_owned(), room };
    let through_helper = || {
        let (channel, helper) = Launcher::start()?.launch(&request, &[])?;
        crate::readable_within(channel.as_fd(), None);
        let copied = channel.reply().map(|(manifest, [])| manifest);
        reap(&helper, Duration::from_secs(30));
        copied
    };
    through_helper().map_err(|error| io::Error::new(error.kind(), error))
}
