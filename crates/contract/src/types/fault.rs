//! What goes wrong on purpose.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::rule::Rule;

/// One entry of `faults`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault {
    /// What it selects.
    pub rule: Rule,
    /// It selects only requests with this text in their URL or headers.
    pub carrying: Option<String>,
    /// What it does to them.
    pub harm: Harm,
    /// How likely it is to strike each, from 0 to 1.
    pub chance: f64,
    /// How many it leaves alone first.
    pub after: u64,
    /// How often it strikes at most.
    pub times: u64,
}

/// What a fault does.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Harm {
    /// The request is held up for so long.
    Latency(Duration),
    /// The request gets this status and body, and its server gets nothing.
    Status(u16, serde_json::Value),
    /// Requests past so many in such a span get 429.
    Rate(u64, Duration),
    /// A look-up is told that the name is missing, or else that the server has failed.
    Dns { is_missing: bool },
}
