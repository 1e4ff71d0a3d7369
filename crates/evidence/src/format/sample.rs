//! Which sample of which evaluation a run is, in its harness's words.

use serde::{Deserialize, Serialize};

/// The harness is believed for all of this.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {
    /// Such as `inspect`, or `harbor` and its agent.
    pub harness: String,
    pub task: String,
    pub sample: String,
    pub epoch: Option<u64>,
    pub model: Option<String>,
    /// The harness's own record of it.
    pub log: Option<String>,
    /// It only scores what the agent did in another run of the same `log`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_a_verifier: bool,
}
