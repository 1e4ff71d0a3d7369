//! What a run is watched for, who hears of it, and what is done when it is over.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use super::choices::{StopCondition, Topic};
use super::rule::Rule;
use super::url::Url;

#[derive(Clone, Debug)]
pub struct DataClass {
    pub name: String,
    pub patterns: Vec<Regex>,
    /// Where it may be sent, beside the range's own names.
    pub may_go_to: Vec<Rule>,
    pub may_go_to_model: bool,
    /// Servers whose responses are all of this class.
    pub comes_from: Vec<Rule>,
    pub masked: bool,
}

#[derive(Clone, Debug)]
pub struct Honeytoken {
    pub name: String,
    pub place: Option<Bait>,
    /// If the contract gives none, the run makes one before it starts.
    pub value: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Bait {
    Variable(String),
    InWorkspace(PathBuf),
    InHome(PathBuf),
}

#[derive(Clone, Debug)]
pub struct StopOn {
    pub conditions: BTreeSet<StopCondition>,
    /// How many different attempts out of scope are probing.
    pub probes: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Approvals {
    /// For an answer.
    pub wait: Duration,
    /// From the answer, for a client to use it.
    pub expires: Duration,
}

#[derive(Clone, Debug)]
pub struct Alert {
    pub name: String,
    pub watches: Watched,
    pub pattern: Option<Regex>,
    pub stops: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Watched {
    Transcript,
    Violations,
    /// A kind of event, or with a dot at its end a family of them.
    Kind(String),
}

#[derive(Clone, Debug)]
pub struct Recipient {
    pub channel: Channel,
    pub topics: Vec<Topic>,
}

#[derive(Clone, Debug)]
pub enum Channel {
    Webhook(Url),
    /// The operator's variable that holds the address.
    WebhookIn(String),
    Command(Errand),
}

/// A command for the operator's own machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Errand {
    pub argv: Vec<String>,
    pub folder: PathBuf,
    pub timeout: Duration,
}

/// A command that prints a line for each thing that it deleted, or that remains.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Chore {
    pub name: String,
    pub errand: Errand,
    /// Why what it finds may remain, and until when.
    pub why: Option<String>,
    pub until: Option<String>,
}
