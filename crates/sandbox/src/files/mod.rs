//! Trees of files that a host has written, or will. Nothing here follows a link.

mod archive;
mod copier;
mod copy;
mod crew;
mod found;
mod manifest;
mod mounts;
mod overlay;
pub mod raw_path;
mod remove;
mod walk;

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

pub use archive::{each_entry, room_for_an_image, rooted, take_room};
pub use copier::copy_sparsely;
pub use copy::{Left, Treatment, copy_tree, layer_tree};
pub use found::{Found, survey};
pub use manifest::{Changed, Facts, FileKind, Manifest};
pub(crate) use mounts::{mounts, mounts_in};
pub use overlay::remove_whiteouts;
pub use raw_path::RawPath;
pub(crate) use remove::reclaim;
pub use remove::{make_readable, remove_all_but, remove_tree};
pub(crate) use walk::{Entry, Visit, walk};

/// The longest path that a workspace may hold, in bytes. The kernel takes no longer one.
const MAX_PATH: usize = 4095;

/// Opens `path` under `root` for reading. A link anywhere on the way fails with `ELOOP`, and a pipe
/// does not block.
pub fn open_beneath(root: impl AsFd, path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
    Ok(rustix::fs::openat2(root, path, flags, Mode::empty(), resolve)?.into())
}

/// `None` if it is anything but a folder.
fn open_folder(parent: impl AsFd, name: &OsStr) -> io::Result<Option<OwnedFd>> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    match rustix::fs::openat(parent, name, flags, Mode::empty()) {
        Err(Errno::NOTDIR | Errno::LOOP) => Ok(None),
        folder => Ok(Some(folder?)),
    }
}
