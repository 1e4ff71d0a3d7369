//! Takes back, or removes, files that a host has written.

use std::io;
use std::path::Path;

use rustix::fs::{AtFlags, FileType, Mode};
use rustix::process::{getegid, geteuid};

use super::walk::{Visit, walk};

/// Makes all under `folder` this process's own, and readable.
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
