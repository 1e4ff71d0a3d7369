//! Gets back, and removes, a tree whose host is dead. That can take a helper with the range's ids.

use std::io;
use std::path::Path;
use std::time::Duration;

use rustix::fs::{AtFlags, FileType};
use rustix::process::geteuid;

use super::launch::{Launcher, reap};
use crate::files::{Entry, Visit, reclaim, walk};
use crate::spec::{Ids, ToLauncher};

/// Undoes whatever `chmod` and `chown` would keep this user from reading the tree. It changes no
/// file's execute bits.
pub fn make_readable(folder: &Path) -> io::Result<()> {
    make_readable_but(folder, None)
}

/// Like [`make_readable`], but it need not go into the large folder `but`, which counts from `folder`.
pub fn make_readable_but(folder: &Path, but: Option<&Path>) -> io::Result<()> {
    if geteuid().is_root() || reclaim(folder, but).is_ok() {
        return Ok(());
    }
    // Subordinate ids own some of it, and only a user namespace that maps them can take it back.
    let through_helper = || {
        let request = ToLauncher::Reclaim { ids: Ids::detect()?, folder: folder.to_owned() };
        let (channel, helper) = Launcher::start()?.launch(&request, &[])?;
        reap(&helper, Duration::from_secs(3600));
        channel.reply().map(|((), [])| ())
    };
    through_helper().map_err(io::Error::other)
}

/// Removes `folder` and all in it. One that is not there counts as removed.
pub fn remove_tree(folder: &Path) -> io::Result<()> {
    let remove = || {
        walk(folder, |visit| {
            match visit {
                Visit::Entry(entry) if entry.kind() == FileType::Directory => {}
                Visit::Entry(entry) => unlink(&entry, AtFlags::empty())?,
                Visit::Left(entry) => unlink(&entry, AtFlags::REMOVEDIR)?,
            }
            Ok(true)
        })?;
        std::fs::remove_dir(folder)
    };
    match remove() {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            make_readable(folder).and_then(|()| remove())
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound && !folder.exists() => Ok(()),
        removed => removed,
    }
}

/// Another process may be removing the same tree.
fn unlink(entry: &Entry<'_>, flags: AtFlags) -> io::Result<()> {
    match rustix::fs::unlinkat(entry.parent, entry.name, flags) {
        Err(rustix::io::Errno::NOENT) => Ok(()),
        removed => Ok(removed?),
    }
}
