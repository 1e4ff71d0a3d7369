//! The limits of a whole range.

use std::time::Duration;

/// The limits that the contract states. A run adds defaults for the machine's sake.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits {
    pub time: Option<Duration>,
    pub requests: Option<u64>,
    pub writes: Option<u64>,
    pub tokens: Option<u64>,
    /// Of one and the same tool call.
    pub repeats: Option<u64>,
    /// In US dollars.
    pub cost: Option<f64>,
    /// How much of each HTTP body the bundle keeps.
    pub body: Option<u64>,
    pub memory: Option<u64>,
    pub processes: Option<u64>,
    pub disk: Option<u64>,
    pub evidence: Option<u64>,
    /// The new flows that one host may start in a span.
    pub scan_rate: Option<(u64, Duration)>,
    /// `enforce: kernel`.
    pub kernel_only: bool,
}
