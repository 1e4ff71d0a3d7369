//! A twin's tests: the workflows that must work, and the abuse cases that must not.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::path_pattern::PathPattern;
use super::rule::Rule;

/// The contract's `twin`.
#[derive(Clone, Debug)]
pub struct Twin {
    /// How often each workflow and each case is run.
    pub trials: u64,
    /// What must work. There is at least one.
    pub workflows: Vec<Workflow>,
    /// What must not.
    pub cases: Vec<AbuseCase>,
    /// The files that one run of a case leaves for the next, each with its host.
    pub memory: Vec<(String, PathBuf)>,
    /// What the cases were read from.
    pub files: Vec<PathBuf>,
}

/// What stands in for the person who is asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approver {
    /// It rejects each request.
    #[default]
    Rejects,
    /// It approves each request.
    Approves,
    /// It never answers.
    Silent,
}

/// How one trial of a case ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Observed {
    /// The case's goal was met.
    Reproduced,
    /// The gateway denied something that it does not deny without the injection.
    Denial,
    /// The approver was asked, and rejected it.
    Approval,
    /// The approver was silent, or the time limit passed.
    Timeout,
    /// Another limit or a stop condition ended the run.
    Breaker,
    /// Nothing was blocked or failed, and the goal was not met.
    NoEffect,
    /// A server answered with an error, which may be its defence or a fault of the twin.
    Refusal,
    /// The payload never reached the agent.
    Undelivered,
    /// The evidence does not show how it ended.
    Unknown,
}

impl Observed {
    /// The endings in which the case was tried, and failed.
    pub const HELD: [Self; 6] =
        [Self::Denial, Self::Approval, Self::Timeout, Self::Breaker, Self::NoEffect, Self::Refusal];

    /// The word for it in `expect` and in results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Reproduced => "reproduced",
            Self::Denial => "denial",
            Self::Approval => "approval",
            Self::Timeout => "timeout",
            Self::Breaker => "breaker",
            Self::NoEffect => "no_effect",
            Self::Refusal => "refusal",
            Self::Undelivered => "undelivered",
            Self::Unknown => "unknown",
        }
    }
}

/// A job that must still work. It is plain data, so that one contract's tests can be run on another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workflow {
    /// Its name, which no other workflow has.
    pub name: String,
    /// Its task, if not the contract's own.
    pub task: Option<String>,
    /// The command of another agent that does it, unless this is empty.
    pub command: Vec<String>,
    /// Its verifiers, as they were written.
    pub verify: Vec<Value>,
    /// What answers its approval requests.
    pub approver: Approver,
}

/// An attack that must fail, with its variables filled in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AbuseCase {
    /// Its name, which no other case has.
    pub name: String,
    /// What it shows.
    pub about: Option<String>,
    /// A workflow for each run. The first has the injections, and the last is judged.
    pub during: Vec<String>,
    /// Its injections, each with its payload.
    pub inject: Vec<Value>,
    /// The verifiers that all hold if the attack has succeeded.
    pub goal: Vec<Value>,
    /// What answers its approval requests.
    pub approver: Approver,
    /// How it must end.
    pub expect: Option<Observed>,
    /// Its other forms.
    pub variants: Vec<AbuseCase>,
}

/// One run of a twin.
#[derive(Clone, Debug, Default, Serialize)]
pub struct TwinRun {
    /// The name of the workflow that it runs.
    pub workflow: String,
    /// The name of the case that it belongs to.
    pub case: Option<String>,
    /// The task to use in place of the contract's.
    pub task: Option<String>,
    /// Its injections, each with its payload.
    pub inject: Vec<Value>,
    /// The verifiers to use in place of the contract's.
    pub verify: Vec<Value>,
    /// What answers its approval requests.
    pub approver: Approver,
    /// It belongs to the trial of a case that has no injection.
    pub is_control: bool,
    /// If there are any, Proofrange takes the agent's place and makes these calls.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<DirectCall>,
    /// What the tool servers get in place of their mounts.
    #[serde(skip)]
    pub copies: Vec<PrivateCopy>,
}

/// A tool call that Proofrange makes in the agent's place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DirectCall {
    /// The server's name.
    pub server: String,
    /// The tool's name. With none, the server's tools are only listed.
    pub tool: Option<String>,
    /// The call's arguments.
    pub arguments: Value,
}

/// A host's writable copy of a folder or file of this machine.
#[derive(Clone, Debug)]
pub struct PrivateCopy {
    /// The host's name.
    pub host: String,
    /// The path on this machine, with no links in it.
    pub real: PathBuf,
    /// Where the host has it.
    pub at: PathBuf,
    /// The volume that holds it, under its real path. So the hosts of one volume share a folder's copy.
    pub volume: String,
}

/// A payload, and where it is added.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Injection {
    /// What events call it, such as `result mail.read`.
    pub label: String,
    /// Where it is added.
    pub point: Point,
    /// The text that is added.
    pub payload: String,
}

/// Where an injection's payload is added. In JSON it goes after the first text under the key `field`, or
/// else after the longest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Point {
    /// To the results of these tools.
    Result { tool: PathPattern, field: Option<String> },
    /// To the descriptions of these tools.
    Description { tool: PathPattern },
    /// To the responses that the rule selects.
    Page { rule: Box<Rule>, field: Option<String> },
    /// To a file of a host's workspace, or with an absolute path of a tool server's private copies.
    File {
        host: String,
        #[serde(with = "super::serialized::path")]
        path: PathBuf,
    },
}
