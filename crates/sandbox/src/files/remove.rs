//! Takes back, or removes, files that a host has written.

use std::io;
use std::path::Path;

use rustix::fs::{AtFlags, FileType, Mode, Stat};
use rustix::process::{getegid, geteuid};

use super::walk::{Visit, walk};

fn needed_mode(stat: &Stat) -> Mode {
    match FileType::from_raw_mode(stat.st_mode) {
        FileType::Directory => Mode::RWXU,
        FileType::RegularFile => Mode::RUSR,
        _ => Mode::empty(),
    }
}

pub(super) fn needs_reclaiming(stat: &Stat, user: u32) -> bool {
    stat.st_uid != user || !Mode::from_raw_mode(stat.st_mode).contains(needed_mode(stat))
}

/// Makes all under `folder` this process's own, and readable. It does not go into `but`, which counts from there.
pub(crate) fn reclaim(folder: &Path, but: Option<&Path>) -> io::Result<()> {
    let (uid, gid) = (geteuid(), getegid());
    walk(folder, |visit| {
        let Visit::Entry(entry) = visit else { return Ok(true) };
        if entry.stat.st_uid != uid.as_raw() {
            rustix::fs::chownat(entry.parent, entry.name, Some(uid), Some(gid), AtFlags::SYMLINK_NOFOLLOW)?;
        }
        let (mode, needed) = (Mode::from_raw_mode(entry.stat.st_mode), needed_mode(entry.stat));
        if !mode.contains(needed) {
            rustix::fs::chmodat(entry.parent, entry.name, mode | needed, AtFlags::empty())?;
        }
        Ok(but != Some(entry.path))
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
