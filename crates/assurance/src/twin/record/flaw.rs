//! Why a change record cannot be trusted.

use std::io;

use evidence::Flaw;
use range::Refusal;

/// What is wrong with a record's folder. Each `String` is the name of a file in it, or a run's id.
#[derive(Debug, thiserror::Error)]
pub enum RecordFlaw {
    #[error("{0} is missing")]
    Missing(String),
    #[error("cannot read {0}: {1}")]
    Unreadable(String, #[source] io::Error),
    #[error("{0}: {1}")]
    Statement(String, #[source] Flaw),
    #[error("its seal is not a change record's")]
    OtherSeal,
    #[error("it is from a later release of Proofrange")]
    LaterFormat,
    #[error("it cannot be read: {0}")]
    Malformed(#[source] serde_json::Error),
    #[error("{0} is of another record")]
    OtherSignOff(String),
    #[error("{0} has been changed")]
    Changed(String),
    #[error("the run {0}: {1}")]
    Run(String, #[source] Flaw),
}

impl RecordFlaw {
    /// Whether the flaw is a key that the user has not trusted, which the user can mend.
    pub fn is_an_untrusted_key(&self) -> bool {
        matches!(self, Self::Statement(_, Flaw::UntrustedKey(_)) | Self::Run(_, Flaw::UntrustedKey(_)))
    }
}

impl From<RecordFlaw> for Refusal {
    fn from(flaw: RecordFlaw) -> Self {
        Self::new(flaw)
    }
}
