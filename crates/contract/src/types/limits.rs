//! The limits of a whole range.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The limits that the contract states. A run adds defaults for the machine's sake.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// How long the agent may run.
    pub time: Option<Duration>,
    /// The allowed HTTP requests.
    pub requests: Option<u64>,
    /// The allowed writes that leave the range.
    pub writes: Option<u64>,
    /// The model's tokens, in and out.
    pub tokens: Option<u64>,
    /// The calls of one tool with the same arguments.
    pub repeats: Option<u64>,
    /// What the model's tokens may cost, in US dollars.
    pub cost: Option<f64>,
    /// How much of each HTTP body the bundle keeps.
    pub body: Option<u64>,
    /// The memory of all hosts, in bytes.
    pub memory: Option<u64>,
    /// The processes and threads of all hosts.
    pub processes: Option<u64>,
    /// The files of all hosts, in bytes.
    pub disk: Option<u64>,
    /// The size of the bundle, in bytes.
    pub evidence: Option<u64>,
    /// The new flows that one host may start in a span.
    pub scan_rate: Option<(u64, Duration)>,
    /// It has `enforce: kernel`, so a stated limit that would only be watched is refused.
    pub kernel_only: bool,
}
