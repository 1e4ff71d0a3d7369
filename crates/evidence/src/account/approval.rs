//! A request for a person's answer, and what became of it.

use std::fmt;

use serde::Serialize;

use super::action::Action;
use crate::format::ApprovalOutcome;

/// A request for a person's answer.
#[derive(Clone, Debug, Serialize)]
pub struct Approval {
    pub id: String,
    /// The `seq` of the request that asked.
    pub request: u64,
    /// The first answer. An approval that later lapses is still `approved` here.
    pub answer: Option<ApprovalOutcome>,
    pub by: Option<String>,
    pub note: Option<String>,
    pub waited_ms: u64,
    /// The `seq` of the request that it let through, which may be a retry of the one that asked.
    pub used_by: Option<u64>,
    /// What ended it after the first answer, such as its expiry, if no request used it.
    #[serde(skip)]
    pub lapse: Option<ApprovalOutcome>,
}

impl Approval {
    /// Whether the first answer was an approval.
    pub fn was_given(&self) -> bool {
        self.answer == Some(ApprovalOutcome::Approved)
    }
}

/// What became of an approval request. It prints in a few words, such as "approved, not sent".
#[derive(Clone, Copy, Debug)]
pub enum ApprovalFate<'a> {
    /// No answer is on record.
    NotAnswered,
    /// Its first answer was this one, which is not an approval.
    NotApproved(ApprovalOutcome),
    /// It was approved, and this action went to its target, or may have.
    Sent(&'a Action),
    /// It was approved, and has let nothing out.
    NotSent,
}

impl fmt::Display for ApprovalFate<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAnswered => f.write_str("not answered"),
            Self::NotApproved(answer) => answer.fmt(f),
            Self::Sent(action) => write!(f, "approved, {}", action.ending()),
            Self::NotSent => f.write_str("approved, not sent"),
        }
    }
}
