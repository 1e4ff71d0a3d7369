//! How a wait for a person ends.

use crate::outcome::Reason;

/// What became of an approval request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum ApprovalAnswer {
    /// A person approved it.
    Approved,
    /// A person rejected it.
    Rejected,
    /// Nobody answered in time.
    Silence,
    /// Other bytes were approved for the same place.
    Mismatch,
    /// Too many others were waiting already.
    QueueFull,
    /// An identical request had the approval's one use.
    Used,
    /// Its client left, or the run changed, before an answer came.
    Withdrawn,
}

impl ApprovalAnswer {
    /// The answers that settle a request, and that a replay therefore gives again.
    pub const FINAL: [Self; 5] =
        [Self::Approved, Self::Rejected, Self::Silence, Self::Mismatch, Self::QueueFull];

    /// The reason that a decision gives for this answer.
    pub fn reason(self) -> Reason {
        match self {
            Self::Approved => Reason::Approved,
            Self::Rejected => Reason::ApprovalRejected,
            Self::Silence => Reason::ApprovalUnanswered,
            Self::Mismatch => Reason::ApprovalMismatch,
            Self::QueueFull => Reason::ApprovalQueueFull,
            Self::Used => Reason::ApprovalUsed,
            Self::Withdrawn => Reason::ApprovalWithdrawn,
        }
    }
}
