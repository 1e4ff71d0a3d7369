//! An event, with its place in the chain.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::event::Event;

/// The `prev` of the first event, which has no line before it.
pub(crate) const NO_PREVIOUS: &str = "0000000000000000000000000000000000000000000000000000000000000000";

/// One line of `events.jsonl`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// Its place in the log, from 0.
    pub seq: u64,
    #[serde(serialize_with = "in_microseconds")]
    pub time: Timestamp,
    #[serde(flatten)]
    pub event: Event,
    /// The SHA-256 of the line before it.
    pub prev: String,
}

/// A fixed width keeps the text in the same order as the time.
fn in_microseconds<S: serde::Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{time:.6}"))
}
