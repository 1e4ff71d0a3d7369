//! The `reading` field of an event, which says what a server's answer meant.

use serde::{Deserialize, Serialize};

use super::vocabulary::words;

words!(Says {
    Succeeded = "succeeded",
    /// It failed, and the server did not act.
    Refused = "refused",
    /// It failed, and the server may have acted first.
    Failed = "failed",
    Unknown = "unknown",
    /// It opened a stream in a protocol that is not read.
    Unread = "unread",
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    pub says: Says,
    /// Why, in words that quote nothing of the server's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl Reading {
    pub const SUCCEEDED: Self = Self { says: Says::Succeeded, detail: None };

    pub fn new(says: Says, detail: impl Into<String>) -> Self {
        Self { says, detail: Some(detail.into()) }
    }
}
