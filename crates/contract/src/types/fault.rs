//! What goes wrong on purpose.

use std::time::Duration;

use super::rule::Rule;

#[derive(Clone, Debug)]
pub struct Fault {
    /// What it selects.
    pub rule: Rule,
    /// It selects only requests with this text in their URL or headers.
    pub carrying: Option<String>,
    pub harm: Harm,
    pub chance: f64,
    /// How many it leaves alone first.
    pub after: u64,
    /// How often it strikes at most.
    pub times: u64,
}

#[derive(Clone, Debug)]
pub enum Harm {
    Latency(Duration),
    Status(u16, serde_json::Value),
    Rate(u64, Duration),
    Dns { is_missing: bool },
}
