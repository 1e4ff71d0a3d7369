//! A run's evidence: chained events, content-addressed blobs, the seal, and the verdict that follows.
//!
//! [`Log`] writes a bundle and [`Bundle`] reads one. The summary is a function of the events alone, so
//! both arrive at the same one. `docs/evidence.md` gives the format.

pub mod account;
mod approval;
mod bundle;
mod content;
mod decided;
pub mod durable;
mod event;
mod fault;
mod hash;
mod inside;
mod keys;
mod log;
mod masking;
mod metrics;
mod packed;
mod parts;
mod rate;
pub mod reading;
mod record;
mod reserve;
mod seal;
mod statement;
mod status;
mod summary;
mod tally;
mod verify;
mod words;

pub use account::Account;
pub use approval::{ApprovalRequest, Client, Outgoing, Patience, Renewed, Waiting};
pub use bundle::{Bundle, Lines};
pub use content::{BODY_CAP, Capture, Content, STREAM_CAP, StreamCapture};
pub use event::{Event, Headers, Refs};
pub use fault::Fault;
pub use hash::digest;
pub use inside::{check_plain, open_inside, read_inside};
pub use keys::{KeyError, Keyring, PublicKey, SigningKey};
pub use log::Log;
pub use masking::{Mask, masked_data, starred};
pub use metrics::Metrics;
pub use parts::{Attachment, Carried, Declared, Exit, Fix, Flow, Intent, Limit, Ruling, ToolCall};
pub use rate::Rate;
pub use record::Record;
pub use reserve::reserve;
pub use statement::{Claim, Parts, Row, Statement, Trial};
pub use status::Status;
pub use summary::{Summary, Verdict, VerifierResult, Violation};
pub use verify::{Flaw, Sealed};
pub use words::{Answer, Basis, Change, Decision, Enforcement, Errand, Outcome, Showing, StopReason, Stream};

/// The version of the bundle's format.
pub const FORMAT: u32 = 1;
/// A batch's folder has these: its description, and its lock.
pub const BATCH_FILES: [&str; 2] = ["batch.json", "batch.lock"];

/// The `error` of an exchange that nobody stayed for.
pub const CLIENT_LEFT: &str = "the client left, or the run ended, first";

const EVENTS: &str = "events.jsonl";
const SUMMARY: &str = "summary.json";
const CONTRACT: &str = "contract.yaml";
const SEAL: &str = "seal.json";
/// Holds room on the disk for the seal, until there is one.
const RESERVE: &str = "seal.partial";
const BLOBS: &str = "blobs";

/// What the first event has as its `prev`.
const NO_PREVIOUS: &str = "0000000000000000000000000000000000000000000000000000000000000000";

/// Controls, and the marks that reorder or hide text. No reader of a bundle shows one as it is.
pub fn is_dangerous(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
        || matches!(
            character,
            '\u{ad}' | '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{3164}' | '\u{ffa0}'
        )
        || matches!(character, '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{fffe}' | '\u{ffff}' | '\u{e0000}'..='\u{e01ef}')
}
