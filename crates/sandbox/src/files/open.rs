//! Opens a path in a host's tree without following a link.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

/// The longest path that a workspace may hold, in bytes. The kernel takes no longer one.
pub(super) const MAX_PATH: usize = 4095;

/// Opens `path` under `root` for reading. A link anywhere on the way fails with `ELOOP`, and a pipe
/// does not block.
pub fn open_beneath(root: impl AsFd, path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
    Ok(rustix::fs::openat2(root, path, flags, Mode::empty(), resolve)?.into())
}

/// Opens a folder, or gives `None` if the name is anything else.
pub(super) fn open_folder(parent: impl AsFd, name: &OsStr) -> io::Result<Option<OwnedFd>> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    match rustix::fs::openat(parent, name, flags, Mode::empty()) {
        Err(Errno::NOTDIR | Errno::LOOP) => Ok(None),
        folder => Ok(Some(folder?)),
    }
}

/// A tree's own top has the empty path, which no system call takes.
pub(super) fn way_from_the_top(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}
