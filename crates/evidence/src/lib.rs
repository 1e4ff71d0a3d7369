//! A run's evidence: chained events, content-addressed blobs, the seal, and the verdict that follows.
//!
//! [`Log`] writes a bundle and [`Bundle`] reads one. `docs/evidence.md` gives the format. Each module
//! uses only those above it in this list:
//!
//! - `format`: the types that a bundle stores.
//! - `sign`: keys, the seal and signed statements.
//! - [`coding`] and [`event_stream`]: compressed bodies, and the lines of a stream of server-sent events.
//! - [`reading`]: what a server's answer says became of a request.
//! - [`account`]: each action of a run, and its outcome.
//! - `summary`: the verdict and the metrics.
//! - `read`: opens and checks a bundle, which may have come from anyone.
//! - `write`: masks, chains and seals the events of a live run.

pub mod account;
pub mod coding;
pub mod event_stream;
mod format;
mod read;
pub mod reading;
mod sign;
mod summary;
#[cfg(test)]
mod tests;
mod write;

pub use account::Account;
pub use format::{
    Answer, Answered, ApprovalOutcome, ApprovalRequest, Attachment, BATCH_FILES, BODY_CAP, Basis,
    CLIENT_LEFT, Carried, Caution, Change, Client, ClientTimeout, Content, Decision, Declared, Enforcement,
    Event, Exit, FORMAT, Fix, Flow, Headers, HookKind, Intent, Limit, Outcome, Outgoing, ReasonKind, Record,
    Refs, Renewed, Resize, Ruling, STREAM_CAP, Sample, Segment, Showing, SignedIn, StopReason, Stream,
    ToolCall, Waiting, checked_out, digest, is_dangerous,
};
pub use read::{Bundle, Lines, Origin, PinnedTool, Records, Sealed, check_plain, open_inside, read_inside};
pub use sign::{Claim, Flaw, KeyError, Keyring, Parts, PublicKey, Row, SigningKey, Statement, Trial};
pub use summary::{Fault, Metrics, Rate, Status, Summary, Verdict, VerifierResult, Violation};
pub use write::{Capture, Keeper, Log, Mask, StreamCapture, durable, masked_data, reserve, starred};
