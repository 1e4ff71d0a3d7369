//! Who owns the folders that are mounted over an image's own: the workspace and the volumes.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::Path;

use rustix::fs::{AtFlags, FileType, Gid, Mode, OFlags, ResolveFlags, Uid};

use crate::files::{Entry, Visit, walk};

/// A user and a group.
pub(crate) type Owner = (u32, u32);

/// Gives all of `tree` to `user`.
pub(crate) fn give(tree: &Path, user: Owner) -> io::Result<()> {
    lchown(tree, Some(user.0), Some(user.1))?;
    walk(tree, |visit| match visit {
        Visit::Entry(entry) => change(&entry, user).map(|()| true),
        Visit::Left(_) => Ok(true),
    })
}

/// Gives each path of `copy` the owner that it has in `original`, and each folder its mode too. What
/// the original lacks goes to `user`.
pub(crate) fn restore(copy: &Path, original: &Path, user: Option<Owner>) -> io::Result<()> {
    let top = File::open(original)?;
    walk(copy, |visit| {
        let Visit::Entry(entry) = visit else { return Ok(true) };
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let found = rustix::fs::openat2(&top, entry.path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS);
        let like = found.and_then(rustix::fs::fstat).ok();
        let like = like.filter(|like| FileType::from_raw_mode(like.st_mode) == entry.kind());
        if let Some(owner) = like.map(|like| (like.st_uid, like.st_gid)).or(user) {
            change(&entry, owner)?;
        }
        if let Some(like) = like.filter(|_| entry.kind() == FileType::Directory) {
            rustix::fs::chmodat(
                entry.parent,
                entry.name,
                Mode::from_raw_mode(like.st_mode),
                AtFlags::empty(),
            )?;
        }
        Ok(true)
    })?;
    let like = top.metadata()?;
    lchown(copy, Some(like.uid()), Some(like.gid()))?;
    fs::set_permissions(copy, Permissions::from_mode(like.mode()))
}

/// As under Docker, an empty volume starts with what the image has in its place.
pub(crate) fn fill_if_empty(volume: &Path, original: &Path) -> io::Result<()> {
    if !original.is_dir() || fs::read_dir(volume)?.next().is_some() {
        return Ok(());
    }
    walk(original, |visit| {
        let Visit::Entry(entry) = visit else { return Ok(true) };
        let (from, to) = (original.join(entry.path), volume.join(entry.path));
        match entry.kind() {
            FileType::Directory => fs::create_dir(to)?,
            FileType::Symlink => symlink(fs::read_link(from)?, to)?,
            _ => {
                fs::copy(&from, &to)?;
                File::open(to)?.set_modified(from.metadata()?.modified()?)?;
            }
        }
        Ok(true)
    })?;
    restore(volume, original, None)
}

/// A needless change would alter the time by which an untouched file is known.
fn change(entry: &Entry<'_>, (uid, gid): Owner) -> io::Result<()> {
    if (entry.stat.st_uid, entry.stat.st_gid) != (uid, gid) {
        let (uid, gid) = (Some(Uid::from_raw(uid)), Some(Gid::from_raw(gid)));
        rustix::fs::chownat(entry.parent, entry.name, uid, gid, AtFlags::SYMLINK_NOFOLLOW)?;
    }
    Ok(())
}
