//! Trees of files that a host has written, or will. Nothing here follows a link.

mod copy;
mod manifest;
mod mounts;
mod remove;
mod walk;

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use rustix::fs::{Mode, OFlags, ResolveFlags};

pub use copy::{Left, Treatment, copy_tree, survey};
pub use manifest::{Changed, FileKind, Manifest};
pub(crate) use mounts::mounts;
pub(crate) use remove::reclaim;
pub use remove::{make_readable, remove_tree};
pub(crate) use walk::{Visit, walk};

/// The longest path that a workspace may hold, in bytes. The kernel takes no longer one.
const MAX_PATH: usize = 4095;

/// Opens `path` under `root` for reading. A link anywhere on the way fails with `ELOOP`, and a pipe
/// does not block.
pub fn open_beneath(root: impl AsFd, path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
    Ok(rustix::fs::openat2(root, path, flags, Mode::empty(), resolve)?.into())
}
