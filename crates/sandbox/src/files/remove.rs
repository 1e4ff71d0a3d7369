//! Gets back, and removes, a tree whose host is dead.

use std::io;
use std::path::Path;
use std::time::Duration;

use rustix::fs::{AtFlags, FileType, Mode};
use rustix::process::{getegid, geteuid};

use super::walk::{Entry, Visit, walk};
use crate::ids::Ids;
use crate::launch::{Launcher, reap};
use crate::spec::ToLauncher;

/// Undoes whatever `chmod` and `chown` would keep this user from reading the tree. It changes no
/// file's execute bits.
pub fn make_readable(folder: &Path) -> io::Result<()> {
    if geteuid().is_root() || reclaim(folder).is_ok() {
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

pub(crate) fn reclaim(folder: &Path) -> io::Result<()> {
    let (uid, gid) = (geteuid(), getegid());
    walk(folder, |visit| {
        let Visit::Entry(entry) = visit else { return Ok(true) };
        if entry.stat.st_uid != uid.as_raw() {
            rustix::fs::chownat(entry.parent, entry.name, Some(uid), Some(gid), AtFlags::SYMLINK_NOFOLLOW)?;
        }
        let needed = match entry.kind() {
            FileType::Directory => Mode::RWXU,
            FileType::RegularFile => Mode::RUSR,
            _ => Mode::empty(),
        };
        let mode = Mode::from_raw_mode(entry.stat.st_mode);
        if !mode.contains(needed) {
            rustix::fs::chmodat(entry.parent, entry.name, mode | needed, AtFlags::empty())?;
        }
        Ok(true)
    })
}

/// Removes each file under `folder` that is not `wanted`, and the folders that are empty then.
pub fn remove_all_but(folder: &Path, wanted: impl Fn(&Path) -> bool) -> io::Result<()> {
    walk(folder, |visit| {
        match visit {
            Visit::Entry(entry) if wanted(entry.path) => return Ok(false),
            Visit::Entry(entry) if entry.kind() == FileType::Directory => {}
            Visit::Entry(entry) => rustix::fs::unlinkat(entry.parent, entry.name, AtFlags::empty())?,
            Visit::Left(entry) => match rustix::fs::unlinkat(entry.parent, entry.name, AtFlags::REMOVEDIR) {
                Err(rustix::io::Errno::NOTEMPTY) => {}
                removed => removed?,
            },
        }
        Ok(true)
    })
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
