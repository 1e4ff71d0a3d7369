//! The types that a bundle stores. They depend on nothing else in this crate.
//!
//! Their names and fields are the format that `docs/evidence.md` describes, so a field may be added but
//! never changed. Start at [`Event`].

mod answer;
mod approval;
mod content;
mod decided;
mod declared;
mod event;
mod files;
mod hash;
mod headers;
mod intent;
mod parts;
mod place;
mod reading;
mod reason;
mod record;
mod references;
mod ruling;
mod sample;
mod segment;
mod stored_text;
mod text;
mod vocabulary;

pub use answer::{Answer, Answered, SignedIn};
pub use approval::{ApprovalRequest, Client, ClientTimeout, Outgoing, Renewed, Waiting};
pub use content::{BODY_CAP, Content, STREAM_CAP};
pub use declared::Declared;
pub use event::{Event, Refs, checked_out};
pub use files::{BATCH_FILES, FORMAT};
pub(crate) use files::{BLOBS, CONTRACT, EVENTS, RESERVE, SEAL, SUMMARY};
pub(crate) use hash::Hash;
pub use hash::digest;
pub use headers::Headers;
pub(crate) use headers::header;
pub use intent::Intent;
pub use parts::{Attachment, Carried, Exit, Flow, Limit, Resize, ToolCall};
pub(crate) use place::{Place, describe_request};
pub use reading::{Reading, Says};
pub use reason::ReasonKind;
pub(crate) use record::NO_PREVIOUS;
pub use record::Record;
pub use ruling::{Fix, Ruling};
pub use sample::Sample;
pub use segment::Segment;
pub use stored_text::CLIENT_LEFT;
pub(crate) use stored_text::ExchangeError;
pub use text::is_dangerous;
pub(crate) use vocabulary::words;
pub use vocabulary::{
    ApprovalOutcome, Basis, Caution, Change, Decision, Enforcement, HookKind, Outcome, Showing, StopReason,
    Stream,
};
