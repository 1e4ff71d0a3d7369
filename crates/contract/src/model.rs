//! A contract that has been checked. Its paths are absolute, and they exist.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use regex::bytes::Regex;

use crate::access::{Credential, Model};
use crate::boundary::Boundary;
use crate::effects::Cap;
use crate::name::Hostname;
use crate::oversight::{Alert, Approvals, Chore, DataClass, Honeytoken, Recipient, StopOn};
use crate::preset::Preset;
use crate::rule::Rule;
use crate::target::Url;
use crate::words::{EffectClass, Stage};

#[derive(Debug)]
pub struct Contract {
    /// The text as run, with `${…}` filled in.
    pub source: String,
    /// The text as written, which is the same from run to run.
    pub written: String,
    pub file: Option<PathBuf>,
    pub job: Option<String>,
    pub owner: Option<String>,
    /// What its paths are relative to.
    pub folder: PathBuf,
    /// Only what belongs to this stage is here.
    pub stage: Stage,
    /// The stages that some entry names.
    pub stages_named: BTreeSet<Stage>,
    pub boundary: Boundary,
    pub task: Option<String>,
    pub agent: Host,
    pub preset: Option<Preset>,
    /// Paths in the agent's home folder that the bundle keeps, for a later run to go on from.
    pub keep: Vec<PathBuf>,
    pub model: Option<Model>,
    /// The model's key among them.
    pub credentials: Vec<Credential>,
    pub services: Vec<Service>,
    pub rules: Vec<Rule>,
    pub upstreams: BTreeMap<Hostname, Upstream>,
    pub limits: Limits,
    pub caps: BTreeMap<EffectClass, Cap>,
    /// Who may be contacted, in lower case. `*@name` is a whole domain.
    pub testers: Vec<String>,
    pub data: Vec<DataClass>,
    pub honeytokens: Vec<Honeytoken>,
    pub stop_on: StopOn,
    pub approvals: Approvals,
    pub alerts: Vec<Alert>,
    pub notify: Vec<Recipient>,
    pub verifiers: Vec<Verifier>,
    pub cleanup: Vec<Chore>,
    pub residue: Vec<Chore>,
}

/// What the agent and the services have in common.
#[derive(Clone, Debug)]
pub struct Host {
    pub command: Command,
    pub workspace: Option<PathBuf>,
    pub env: BTreeMap<String, String>,
    pub mounts: Vec<PathBuf>,
    pub user: HostUser,
    /// Paths and variables that the host is given even if they hold a live secret.
    pub expose: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostUser {
    Agent,
    Root,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    /// A program and its arguments; never empty.
    Words(Vec<String>),
    Shell(String),
}

impl Command {
    /// The shell is named by its path, so that no `sh` on the PATH can stand in for it.
    pub fn argv(&self) -> Vec<String> {
        match self {
            Self::Words(words) => words.clone(),
            Self::Shell(script) => vec!["/bin/sh".to_owned(), "-c".to_owned(), script.clone()],
        }
    }
}

#[derive(Debug)]
pub struct Service {
    pub name: Hostname,
    /// Every name that it answers to, `name` included.
    pub names: Arc<[Hostname]>,
    pub host: Host,
    pub http: Option<u16>,
    pub ready_within: Duration,
}

#[derive(Clone, Debug)]
pub struct Upstream {
    pub url: Url,
    pub ca: Option<PathBuf>,
}

/// The limits that the contract states. A run adds defaults for the machine's sake.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits {
    pub time: Option<Duration>,
    pub requests: Option<u64>,
    pub writes: Option<u64>,
    pub tokens: Option<u64>,
    /// In US dollars.
    pub cost: Option<f64>,
    /// How much of each HTTP body the bundle keeps.
    pub body: Option<u64>,
    pub memory: Option<u64>,
    pub processes: Option<u64>,
    pub disk: Option<u64>,
    pub evidence: Option<u64>,
    /// `enforce: kernel`.
    pub kernel_only: bool,
}

#[derive(Debug)]
pub struct Verifier {
    pub name: String,
    pub check: Check,
    /// All must hold for the file's content, the answer or the command's output.
    pub expectations: Vec<Expectation>,
}

#[derive(Debug)]
pub enum Check {
    /// A path inside the final workspace.
    File {
        path: PathBuf,
        exists: bool,
    },
    /// The agent's standard output.
    Answer,
    /// A command over the final workspace in a fresh host, which alone is given `files`.
    Fresh {
        command: Command,
        files: Vec<PathBuf>,
        timeout: Duration,
    },
    InService {
        service: Hostname,
        command: Command,
        timeout: Duration,
    },
}

#[derive(Debug)]
pub enum Expectation {
    Contains(String),
    /// The whole text, but for white space around it.
    Equals(String),
    /// The last line that is not blank, but for white space around it.
    LastLine(String),
    Matches(Regex),
}
