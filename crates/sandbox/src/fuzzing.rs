//! The way in for `fuzz/`, to readers that are otherwise reached only through a run.

use std::fs::File;
use std::io;

/// Parses `bytes` as a mount table.
pub fn mount_table(bytes: &[u8]) {
    crate::mount_table::mounts_in(bytes);
}

/// Takes `bytes` as the frames that a guest sends its warden. The first stream has a reader.
pub fn frames(mut bytes: &[u8]) -> io::Result<()> {
    let null = || File::options().write(true).open("/dev/null");
    let line = crate::inside::Line::new(null()?);
    let reader = line.receive(0, null()?.into())?;
    while line.take_frame(&mut bytes).is_ok() {}
    line.forget(0);
    reader.join().map_err(|_| io::Error::other("the stream's reader failed"))
}
