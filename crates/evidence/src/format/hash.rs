//! SHA-256, which every byte of the evidence passes through.
//!
//! AWS-LC's is used, since it is also quick on processors that have no instructions for it.

use aws_lc_rs::digest::{Context, SHA256};

/// The lowercase hex SHA-256 of `bytes`.
pub fn digest(bytes: &[u8]) -> String {
    hex::encode(aws_lc_rs::digest::digest(&SHA256, bytes))
}

/// A hash of bytes that come in parts.
#[derive(Clone)]
pub(crate) struct Hash(Context);

impl Default for Hash {
    fn default() -> Self {
        Self(Context::new(&SHA256))
    }
}

impl Hash {
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// The hash in lowercase hex, as [`digest`] gives it.
    pub fn finish(self) -> String {
        hex::encode(self.0.finish())
    }
}
