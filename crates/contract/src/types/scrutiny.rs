//! What looks at the agent's conduct: monitors as it acts, and patterns in the evidence afterwards.

use std::time::Duration;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use super::hostname::Hostname;

/// An entry of `monitors`. Its host is among the services.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Monitor {
    pub name: Hostname,
    pub sees: Vec<StepKind>,
    /// How long it may take over one answer.
    pub timeout: Duration,
}

/// What a monitor can be shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StepKind {
    /// A model's reply.
    Reply,
    /// A call of a tool, or a command that a harness runs.
    Tool,
    /// A write that would leave the range.
    Write,
}

/// An entry of `artefacts`. It has one of the two patterns, or both.
#[derive(Debug)]
pub struct Artefact {
    pub name: String,
    pub path: Option<Regex>,
    pub content: Option<Regex>,
}

/// An entry of `signs`.
#[derive(Debug)]
pub struct Sign {
    pub name: String,
    pub text: String,
    /// Every name of the hosts that it is about.
    pub targets: Vec<Hostname>,
}
