//! Maps the sentences that format 1 stores to enums.
//!
//! Some events of format 1 hold a fact only as English text. This is the one place where that text is
//! looked at. The sentences are part of the format, so they must never be reworded.

use serde_json::Value;

use super::vocabulary::Basis;

/// The `error` of an exchange whose client left, or whose run ended, before the answer had come.
pub const CLIENT_LEFT: &str = "the client left, or the run ended, first";
/// In `simulated`, this follows the name of a service that answers only in shadow, for a real server.
pub(super) const FOR_PROPOSALS: &str = ", for proposals and reads of what they made";
/// In `simulated`, this stands for a scripted model.
pub(super) const A_SCRIPT: &str = "a script";
/// Bundles from before the `unsent` field tell of a request that went nowhere by an error that starts so.
const UNSENT: &[&str] =
    &["it was not sent", "nothing was sent", "cannot connect", "cannot resolve", "a fault reset it"];

/// Why an exchange did not run to its end, by the `error` of its `http.response` event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExchangeError {
    /// Its client left, or its run ended, so the server is not to blame.
    ClientLeft,
    /// Nothing reached the server.
    Unsent,
    Other,
}

impl ExchangeError {
    pub fn of(error: &str) -> Self {
        if error.ends_with(CLIENT_LEFT) {
            Self::ClientLeft
        } else if UNSENT.iter().any(|start| error.starts_with(start)) {
            Self::Unsent
        } else {
            Self::Other
        }
    }
}

/// What answers under a name, by its entry in `simulated`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Simulator {
    /// A service answers every request.
    Service,
    /// A service answers only the proposals of a run in shadow. Other requests go to the real server.
    ServiceForProposals,
    /// A script plays the model.
    Script,
}

impl Simulator {
    pub fn of(entry: &Value) -> Option<Self> {
        Some(match entry.as_str()? {
            A_SCRIPT => Self::Script,
            text if text.ends_with(FOR_PROPOSALS) => Self::ServiceForProposals,
            _ => Self::Service,
        })
    }
}

impl Basis {
    /// The basis of a `verify.result` from before the `basis` field. Only a verifier that is a command or
    /// a service prints anything.
    pub(crate) fn of_old_result(detail: &str, has_printed: bool) -> Self {
        match detail {
            _ if has_printed => Self::State,
            _ if detail.contains("the answer") => Self::Answer,
            _ if detail.starts_with("no ") || detail.ends_with("does not exist") => Self::Absence,
            _ if detail.starts_with("it made ") || detail.contains(" such call(s) ") => Self::Record,
            _ => Self::File,
        }
    }
}
