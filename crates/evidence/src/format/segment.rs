//! One segment of a guard's evidence.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// What a guard's bundle says of its place among the others, and of the rules that held in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Segment {
    /// From 1.
    pub number: u64,
    /// The SHA-256 of the `seal.json` of the segment before.
    pub follows: Option<String>,
    /// The digest of the rules for tools.
    pub rules: String,
    /// What the rules would hold back is only recorded.
    pub observes: bool,
}

impl Segment {
    /// Where the sealed segment with this number is, of the guard whose live one is in `live`.
    pub fn folder(live: &Path, number: u64) -> PathBuf {
        live.with_added_extension(format!("{number:06}"))
    }

    /// Where the guard's live or last segment is, if this one is in `folder`.
    pub fn live_folder(&self, folder: &Path) -> PathBuf {
        let live = folder.with_extension("");
        if Self::folder(&live, self.number) == folder { live } else { folder.to_owned() }
    }
}
