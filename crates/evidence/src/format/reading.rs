//! The `reading` field of an event, which says what a server's answer meant.

use serde::{Deserialize, Serialize};

use super::vocabulary::words;

words!(
    /// What a server's answer says, in one word.
    Says {
        Succeeded = "succeeded",
        /// It failed, and the server did not act.
        Refused = "refused",
        /// It failed, and the server may have acted first.
        Failed = "failed",
        Unknown = "unknown",
        /// It opened a stream in a protocol that is not read.
        Unread = "unread",
    }
);

/// What a server's answer says became of a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    pub says: Says,
    /// Why, in words that quote nothing of the server's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl Reading {
    /// The reading of an answer that shows no failure.
    pub const SUCCEEDED: Self = Self { says: Says::Succeeded, detail: None };

    /// A reading with its cause.
    pub fn new(says: Says, detail: impl Into<String>) -> Self {
        Self { says, detail: Some(detail.into()) }
    }
}
