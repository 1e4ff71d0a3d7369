//! A request that waits for a person. Names and fields here are the bundle's format: add, never change.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Headers, Intent};

/// All that a person is shown of a request that waits for them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Packet {
    pub id: String,
    pub host: String,
    /// The method.
    pub action: String,
    /// The URL.
    pub target: String,
    #[serde(flatten)]
    pub intent: Intent,
    pub headers: Headers,
    /// The SHA-256 of all that the approval is bound to.
    pub digest: String,
    /// Why it waits.
    pub reason: String,
    /// The rule's own `why`.
    pub purpose: Option<String>,
    pub risk: Vec<String>,
    /// What the agent did just before.
    pub trace: Vec<String>,
    pub rollback: Option<String>,
    pub expires: Timestamp,
}
