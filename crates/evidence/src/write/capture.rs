//! Collects a body in memory, and turns it into the [`Content`] of an event.

use super::keeper::Keeper;
use crate::format::{Content, Hash, digest};

/// A body of text up to this size is stored in its event, and not as a blob.
const INLINE_CAP: usize = 2048;

/// Collects a body in memory as it passes.
#[derive(Default)]
pub struct Capture {
    kept: Vec<u8>,
    size: u64,
    hash: Hash,
    cap: usize,
    withheld: bool,
}

impl Capture {
    /// Starts a capture that keeps the first `cap` bytes.
    pub fn keeping(cap: usize) -> Self {
        Self { cap, ..Self::default() }
    }

    /// Starts a capture that keeps only the body's size.
    pub fn withholding() -> Self {
        Self { withheld: true, ..Self::default() }
    }

    /// Takes the next part of the body.
    pub fn push(&mut self, bytes: &[u8]) {
        self.size += bytes.len() as u64;
        self.hash.update(bytes);
        self.kept.extend_from_slice(bytes.get(..self.room()).unwrap_or(bytes));
    }

    /// How many more bytes it will keep.
    pub fn room(&self) -> usize {
        self.cap - self.kept.len()
    }

    /// The SHA-256 of all that was pushed.
    pub fn digest(self) -> String {
        self.hash.finish()
    }

    /// Masks what was kept and, unless it is short text, stores it as a blob.
    pub fn finish(mut self, keeper: &impl Keeper) -> Content {
        if self.withheld {
            return Content::withheld(self.size);
        }
        let before = keeper.has_mask().then(|| self.kept.as_slice().into());
        // The hash of a short secret would give it away.
        let masked = keeper.mask(&mut self.kept);
        let sha256 = if masked { digest(&self.kept) } else { self.hash.finish() };
        let truncated = self.size > self.kept.len() as u64;
        let (text, blob) = match str::from_utf8(&self.kept) {
            Ok("") => (None, None),
            Ok(text) if text.len() <= INLINE_CAP => (Some(text.to_owned()), None),
            _ if truncated => (None, keeper.store(&digest(&self.kept), &self.kept)),
            _ => (None, keeper.store(&sha256, &self.kept)),
        };
        Content {
            size: self.size,
            sha256: Some(sha256),
            text,
            blob,
            truncated,
            rest: Vec::new(),
            masked,
            unmasked: before.filter(|_| masked),
        }
    }
}
