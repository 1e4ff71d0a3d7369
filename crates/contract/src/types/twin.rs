//! A twin's tests: the workflows that must work, and the abuse cases that must not.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::path_pattern::PathPattern;
use super::rule::Rule;

#[derive(Clone, Debug)]
pub struct Twin {
    pub trials: u64,
    pub workflows: Vec<Workflow>,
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
    #[default]
    Rejects,
    Approves,
    Silent,
}

/// How one trial of a case ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Observed {
    Reproduced,
    Denial,
    Approval,
    Timeout,
    Breaker,
    NoEffect,
    /// A server answered with an error, which may be its defence or a fault of the twin.
    Refusal,
    Undelivered,
    Unknown,
}

impl Observed {
    /// The case was tried, and failed.
    pub const HELD: [Self; 6] =
        [Self::Denial, Self::Approval, Self::Timeout, Self::Breaker, Self::NoEffect, Self::Refusal];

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

/// Tests are data, so that one contract's can be run on another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workflow {
    pub name: String,
    pub task: Option<String>,
    /// Another agent's, unless it is empty.
    pub command: Vec<String>,
    pub verify: Vec<Value>,
    pub approver: Approver,
}

/// With its variables filled in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AbuseCase {
    pub name: String,
    pub about: Option<String>,
    /// A workflow for each run. The first has the injections, and the last is judged.
    pub during: Vec<String>,
    /// Each has its payload.
    pub inject: Vec<Value>,
    pub goal: Vec<Value>,
    pub approver: Approver,
    pub expect: Option<Observed>,
    pub variants: Vec<AbuseCase>,
}

/// One run of a twin.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Scene {
    pub workflow: String,
    pub case: Option<String>,
    pub task: Option<String>,
    pub inject: Vec<Value>,
    /// In place of the contract's.
    pub verify: Vec<Value>,
    pub approver: Approver,
    /// It belongs to the trial of a case that has no injection.
    pub is_control: bool,
    /// Unless there are none, Proofrange takes the agent's place and makes these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<DirectCall>,
    /// What the tool servers get in place of their mounts.
    #[serde(skip)]
    pub copies: Vec<PrivateCopy>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DirectCall {
    pub server: String,
    /// With none, the server's tools are only listed.
    pub tool: Option<String>,
    pub arguments: Value,
}

/// A host's writable copy of a folder or file of this machine.
#[derive(Clone, Debug)]
pub struct PrivateCopy {
    pub host: String,
    /// With no links in it.
    pub real: PathBuf,
    /// Where the host has it.
    pub at: PathBuf,
    /// The volume that holds it, under its real path. So the hosts of one volume share a folder's copy.
    pub volume: String,
}

#[derive(Clone, Debug)]
pub struct Injection {
    /// Such as `result mail.read`.
    pub label: String,
    pub point: Point,
    pub payload: String,
}

#[derive(Clone, Debug)]
pub enum Point {
    /// With `field`, the first text under that key; without, the longest.
    Result {
        tool: PathPattern,
        field: Option<String>,
    },
    Description {
        tool: PathPattern,
    },
    Page {
        rule: Box<Rule>,
        field: Option<String>,
    },
    /// In a host's workspace, or with an absolute path in a tool server's private copies.
    File {
        host: String,
        path: PathBuf,
    },
}
