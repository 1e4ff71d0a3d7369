//! The version of the format, and the names of a bundle's files.

/// The version of the bundle's format.
pub const FORMAT: u32 = 1;
/// The two files that mark a batch's folder: its description and its lock.
pub const BATCH_FILES: [&str; 2] = ["batch.json", "batch.lock"];

pub(crate) const EVENTS: &str = "events.jsonl";
pub(crate) const SUMMARY: &str = "summary.json";
pub(crate) const CONTRACT: &str = "contract.yaml";
pub(crate) const SEAL: &str = "seal.json";
/// This file holds room on the disk for the seal until the seal is written.
pub(crate) const RESERVE: &str = "seal.partial";
pub(crate) const BLOBS: &str = "blobs";
