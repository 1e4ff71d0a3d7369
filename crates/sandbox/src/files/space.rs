//! How much room a disk has left.

use std::io;
use std::path::Path;

/// What this user may still write on the disk that `folder` is on.
pub fn free_bytes(folder: &Path) -> io::Result<u64> {
    let disk = rustix::fs::statvfs(folder)?;
    Ok(disk.f_bavail * disk.f_frsize)
}
