//! Bytes in the evidence, which are kept up to a cap, and always counted and hashed in full.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// How much of an HTTP body, or of one direction of a WebSocket, is kept unless the contract says.
pub const BODY_CAP: usize = 1 << 20;
/// How much of a process's output, or of a changed file, is kept.
pub const STREAM_CAP: u64 = 64 << 20;

/// A body, a stream of output or a file, as an event holds it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Content {
    /// The size of the whole, however much of it was kept.
    pub size: u64,
    /// The hash of all `size` bytes. It is absent for a file that is too large to read.
    pub sha256: Option<String>,
    /// What was kept, if that is short text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The name under `blobs/` of what was kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blob: Option<String>,
    /// Whether less than `size` was kept.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// The blobs that hold all the rest of a truncated response from the outside, in their order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rest: Vec<String>,
    /// Whether data of a masked class was overwritten or left out. `sha256` then covers only what was kept.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
    /// What was kept, before it was masked. It is for the run's verifiers, and is never written.
    #[serde(skip)]
    pub unmasked: Option<Arc<[u8]>>,
}

impl Content {
    /// Whether the bundle holds all of it.
    pub fn is_whole(&self) -> bool {
        !self.truncated && !self.masked
    }

    /// Whether the bundle holds all of it, if need be in parts.
    pub fn can_be_replayed(&self) -> bool {
        !self.masked && (!self.truncated || !self.rest.is_empty())
    }

    /// Stands for the blob with this name.
    pub fn in_blob(name: &str) -> Self {
        Self { blob: Some(name.to_owned()), ..Self::default() }
    }

    /// Whether a verifier can have all of it.
    pub fn can_be_judged(&self) -> bool {
        !self.truncated && (!self.masked || self.unmasked.is_some())
    }

    /// Stands for `size` bytes that the evidence must not hold.
    pub fn withheld(size: u64) -> Self {
        Self { size, masked: true, truncated: size > 0, ..Self::default() }
    }
}
