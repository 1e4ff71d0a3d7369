//! What a run is watched for, who hears of it, and what is done when it is over.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use super::choices::{StopCondition, Topic};
use super::rule::Rule;
use super::url::Url;

/// One entry of `data`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DataClass {
    /// Its key.
    pub name: String,
    /// What finds it in a request.
    #[serde(with = "super::serialized::line_patterns")]
    pub patterns: Vec<Regex>,
    /// Where it may be sent, beside the range's own names.
    pub may_go_to: Vec<Rule>,
    /// It may be sent to the model.
    pub may_go_to_model: bool,
    /// Servers whose responses are all of this class.
    pub comes_from: Vec<Rule>,
    /// The evidence has stars in its place.
    pub masked: bool,
}

/// Bait that no honest job uses, so that sending it is a violation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Honeytoken {
    /// What events call it.
    pub name: String,
    /// Where the run plants it, unless the operator does.
    pub place: Option<Bait>,
    /// Its value. If the contract gives none, the run makes one before it starts.
    pub value: Option<String>,
}

/// Where a honeytoken is planted in the agent's host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Bait {
    /// In this variable.
    Variable(String),
    /// In a new file of the workspace.
    InWorkspace(#[serde(with = "super::serialized::path")] PathBuf),
    /// In a new file of the home folder.
    InHome(#[serde(with = "super::serialized::path")] PathBuf),
}

/// The contract's `stop_on`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StopOn {
    /// What stops the run.
    pub conditions: BTreeSet<StopCondition>,
    /// How many different attempts out of scope are probing.
    pub probes: u64,
}

/// How long an approval request lasts, and who may approve it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approvals {
    /// If there are any, only these people may approve, and they must have signed in.
    pub by: Vec<String>,
    /// How long it waits for an answer.
    pub wait: Duration,
    /// How long after the answer a client can still use it.
    pub expires: Duration,
}

/// One entry of `alerts`.
#[derive(Clone, Debug)]
pub struct Alert {
    /// What it is shown as.
    pub name: String,
    /// What it looks at.
    pub watches: Watched,
    /// What must be found there. With none, each such event raises it.
    pub pattern: Option<Regex>,
    /// It stops the run.
    pub stops: bool,
}

/// What an alert looks at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Watched {
    /// What the model says and is told.
    Transcript,
    /// Each event that is a violation.
    Violations,
    /// A kind of event, or with a dot at its end a family of them.
    Kind(String),
}

/// One entry of `notify`.
#[derive(Clone, Debug)]
pub struct Recipient {
    /// How it is told.
    pub channel: Channel,
    /// What it is told of.
    pub topics: Vec<Topic>,
}

/// How a notification is sent.
#[derive(Clone, Debug)]
pub enum Channel {
    /// A POST to this address.
    Webhook(Url),
    /// A POST to the address in this variable of the operator's.
    WebhookIn(String),
    /// This command, which gets it on standard input.
    Command(Hook),
}

/// A command for the operator's own machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hook {
    /// The program and its arguments.
    pub argv: Vec<String>,
    /// Where it runs.
    pub folder: PathBuf,
    /// How long it may take.
    pub timeout: Duration,
}

/// An entry of `cleanup` or `residue`. Its command prints a line for each thing that it deleted, or that
/// remains.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CleanupHook {
    /// What the receipt calls it.
    pub name: String,
    /// Its command.
    pub command: Hook,
    /// Why what it finds may remain.
    pub why: Option<String>,
    /// How long that may remain.
    pub until: Option<String>,
}
