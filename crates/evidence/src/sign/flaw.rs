//! The ways in which a bundle or a statement can fail its check.

use std::io;

/// Why a bundle or a statement is not what a trusted key signed.
#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    #[error("the bundle has no seal")]
    Unsealed,
    #[error("seal.json is not a seal as Proofrange writes it")]
    BadSeal,
    #[error("the seal was made with a key that is not trusted: {0}")]
    UntrustedKey(String),
    #[error("the seal's signature does not match its statement")]
    BadSignature,
    #[error("the bundle has format {0}, which needs a later Proofrange")]
    LaterFormat(u32),
    #[error("the chain of events breaks at line {0}: it, or the line before, was edited, removed or moved")]
    BrokenChain(u64),
    #[error("the seal covers {sealed} events, and the bundle has {found}")]
    EventCount { sealed: u64, found: u64 },
    #[error("{0} was changed after the seal")]
    Changed(String),
    #[error("{0} is missing")]
    Missing(String),
    #[error("{0} was added after the seal")]
    Added(String),
    #[error("{0} cannot be read: {1}")]
    Unreadable(String, io::Error),
}
