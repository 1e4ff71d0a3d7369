//! Room on the disk that is set aside early, so that a full disk cannot stop the last writes.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::FallocateFlags;
use rustix::io::Errno;

/// Makes the file `path` take `size` bytes of the disk. Removing it gives them back.
pub fn reserve(path: &Path, size: u64) -> io::Result<()> {
    let file = File::options().write(true).create(true).truncate(false).open(path)?;
    match rustix::fs::fallocate(file, FallocateFlags::empty(), 0, size) {
        // Such a file system can promise no room, and a run is still better than none.
        Err(Errno::OPNOTSUPP) => Ok(()),
        reserved => Ok(reserved?),
    }
}
