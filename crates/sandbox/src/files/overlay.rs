//! A workspace that is an overlay on the operator's folder. Its own folder is the upper layer.
//!
//! The supervisor never mounts one. It reads and writes the upper layer as a plain folder, after
//! raising the files that it needs, and keeps in memory what that layer hides. For a whole copy, all
//! of this does nothing.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, FileType, Mode, XattrFlags};
use rustix::io::Errno;

use super::copier::Copier;
use super::found::Found;
use super::lower::OPAQUE;
use super::manifest::Manifest;
use super::open::{MAX_PATH, open_folder};
use super::walk::{Visit, walk};
use crate::mount_table::mounts;

/// Whether the kernel can lay `upper` over `lower`.
pub(super) fn check(lower: &Path, upper: &Path) -> io::Result<()> {
    let inner = mounts()?.into_iter().find(|mount| mount.point != lower && mount.point.starts_with(lower));
    let cause = match inner {
        Some(mount) => format!("another file system is mounted in it, at {}", mount.point.display()),
        None if upper.starts_with(lower) => "it holds Proofrange's own folder".to_owned(),
        None if lower.metadata()?.uid() != rustix::process::geteuid().as_raw() => {
            "it belongs to another user".to_owned()
        }
        None => return Ok(()),
    };
    Err(io::Error::new(io::ErrorKind::Unsupported, cause))
}

/// Whether a host can have a private layer on `lower`, if its own files are kept under `state`.
pub fn can_take_a_layer(lower: &Path, state: &Path) -> bool {
    check(lower, state).is_ok()
}

impl Manifest {
    /// Makes `upper` hold what the host would find at `path`, under it, and on the way to it.
    pub fn raise(&self, upper: &Path, path: &Path) -> io::Result<()> {
        let Some(lower) = &self.lower else { return Ok(()) };
        let path: &Path =
            &path.components().filter(|part| *part != std::path::Component::CurDir).collect::<PathBuf>();
        let (top, copier) = (File::open(&lower.folder)?, Copier::into(upper, lower.owner, u64::MAX)?);
        if lower.shows(path)
            && super::open_beneath(&top, path)
                .and_then(|file| file.metadata())
                .is_ok_and(|found| found.is_dir())
        {
            copier.way_to(path, &lower.folder)?;
        }
        let above = path.ancestors().skip(1).filter(|step| self.known(step).is_some()).map(Path::to_owned);
        for file in &Vec::from_iter(above.chain(self.files_under(path))) {
            if !lower.shows(file) || copier.way_to(file.parent().unwrap_or(file), &lower.folder)?.is_none() {
                continue;
            }
            // If it goes from the upper layer now, the one below must not come back.
            lower.covered().insert(file.clone());
            let stat = match rustix::fs::statat(&top, file, AtFlags::SYMLINK_NOFOLLOW) {
                Err(Errno::NOENT | Errno::NOTDIR) => continue,
                stat => stat?,
            };
            match copier.copy(&Found::new(file, &stat, top.as_fd(), file), file, None) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                copied => _ = copied?,
            }
        }
        Ok(())
    }

    /// Marks in `upper` what it hides, in the kernel's way. Call it last, before a host gets it.
    pub fn cover(&self, upper: &Path) -> io::Result<()> {
        let Some(lower) = &self.lower else { return Ok(()) };
        let copier = Copier::into(upper, lower.owner, u64::MAX)?;
        for path in lower.covered().iter() {
            let Some((folder, name)) = path.parent().zip(path.file_name()) else { continue };
            let Some(folder) = copier.way_to(folder, &lower.folder)? else { continue };
            match rustix::fs::mknodat(&folder, name, FileType::CharacterDevice, Mode::empty(), 0) {
                Err(Errno::EXIST) => {}
                Err(error) => return Err(error.into()),
                Ok(()) => continue,
            }
            if let Some(inner) = open_folder(&folder, name)? {
                rustix::fs::fsetxattr(inner, OPAQUE, b"y", XattrFlags::empty())?;
            }
        }
        Ok(())
    }
}

/// Leaves a dead host's `upper` a plain folder. Its manifest must have read its changes first.
pub fn remove_whiteouts(upper: &Path) -> io::Result<()> {
    walk(upper, |visit| {
        let Visit::Entry(entry) = visit else { return Ok(true) };
        if entry.kind() == FileType::CharacterDevice {
            rustix::fs::unlinkat(entry.parent, entry.name, AtFlags::empty())?;
        }
        Ok(entry.path.as_os_str().len() <= MAX_PATH)
    })
}
