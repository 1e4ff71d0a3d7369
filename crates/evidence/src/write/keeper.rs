//! Where the bytes go that an event refers to.

use crate::format::{Content, digest};

/// Masks and stores bytes for a bundle. That is the log, or the way to it from another process.
pub trait Keeper {
    /// Whether any data is masked.
    fn has_mask(&self) -> bool;

    /// Overwrites masked data in `bytes`, and says whether there was any.
    fn mask(&self, bytes: &mut [u8]) -> bool;

    /// Writes a blob under its digest, and gives that name, or `None` if the write failed.
    fn store(&self, name: &str, bytes: &[u8]) -> Option<String>;

    /// Keeps `bytes` whole, as a blob.
    fn keep_whole(&self, bytes: &[u8]) -> Content {
        let mut copy = if self.has_mask() { bytes.to_vec() } else { Vec::new() };
        let masked = self.mask(&mut copy);
        let bytes = if masked { &copy } else { bytes };
        let sha256 = digest(bytes);
        let blob = if bytes.is_empty() { None } else { self.store(&sha256, bytes) };
        Content { size: bytes.len() as u64, sha256: Some(sha256), blob, masked, ..Content::default() }
    }
}
