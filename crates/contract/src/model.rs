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
use crate::network::{Network, Ports, Station};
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
    /// Its sections as data, with compose files and entries laid under them. It too is the same from run to run.
    pub outline: serde_json::Map<String, serde_json::Value>,
    /// In this stage.
    pub require: Option<crate::Requirements>,
    pub challenge: crate::Challenge,
    pub file: Option<PathBuf>,
    pub variant: crate::Variant,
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
    /// The agent, then each service.
    pub stations: Vec<Station>,
    pub networks: Vec<Network>,
    /// The bundle keeps every packet.
    pub captures: bool,
    /// What a compose file asks for, and a range does in another way.
    pub remarks: Vec<String>,
    pub compose_files: Vec<PathBuf>,
    pub containers: Vec<crate::Container>,
    /// What a harness has added to `compose`.
    pub supplied: serde_json::Map<String, serde_json::Value>,
    pub faults: Vec<Fault>,
    /// What the faults' chances are drawn from.
    pub seed: String,
    pub rules: Vec<Rule>,
    /// One with a host of its own is among the services too.
    pub tools: Vec<crate::ToolServer>,
    pub tool_rules: Vec<Rule>,
    pub trust: Vec<crate::Trust>,
    pub twin: Option<crate::Twin>,
    /// What this run of a twin plays, and the injections that follow from it.
    pub scene: Option<crate::Scene>,
    pub injections: Vec<crate::Injection>,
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
    /// With an image, no words stand for the image's own.
    pub command: Command,
    /// `None` is this machine's own system.
    pub image: Option<Image>,
    /// In place of the image's.
    pub entrypoint: Option<Vec<String>>,
    /// Packages of conda-forge, or with `pip:` or `npm:` of those. Their programs come first on its PATH.
    pub needs: Vec<String>,
    /// The path and the text of the script that comes with its entry of the catalogue.
    pub script: Option<(&'static str, &'static str)>,
    pub workdir: Option<PathBuf>,
    /// Read-only paths of this machine, each with the other path that it has in the host.
    pub placed: Vec<(PathBuf, PathBuf)>,
    /// Folders that hosts share, each by its name and with its path here.
    pub volumes: Vec<(Hostname, PathBuf)>,
    /// More lines for its `/etc/hosts`.
    pub hosts: Vec<(Hostname, std::net::IpAddr)>,
    pub workspace: Option<PathBuf>,
    /// `workspace_mode: overlay`: the workspace is not copied.
    pub overlays: bool,
    pub env: BTreeMap<String, String>,
    pub mounts: Vec<PathBuf>,
    pub user: HostUser,
    pub isolation: Isolation,
    /// Paths and variables that the host is given even if they hold a live secret.
    pub expose: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    Namespaces,
    Gvisor,
    Vm,
    VmEmulated,
}

impl Isolation {
    pub const ALL: [Self; 4] = [Self::Namespaces, Self::Gvisor, Self::Vm, Self::VmEmulated];

    pub fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces",
            Self::Gvisor => "gvisor",
            Self::Vm => "vm",
            Self::VmEmulated => "vm-emulated",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HostUser {
    Agent,
    Root,
    /// `USER[:GROUP]` of the host's image. `None` is the one that the image names.
    OfImage(Option<String>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Image {
    Registry(String),
    /// A layout folder, or an archive.
    Files(PathBuf),
    /// One that this machine's podman, buildah or docker has.
    Local(String),
    Build {
        context: PathBuf,
        file: PathBuf,
        args: BTreeMap<String, String>,
        target: Option<String>,
    },
}

/// A service that another waits for, by its place in the contract.
#[derive(Clone, Copy, Debug)]
pub struct After {
    pub service: usize,
    /// It need only have started.
    pub started: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    /// A program and its arguments.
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
    /// It is ready once it listens there.
    pub port: Option<Ports>,
    /// It is ready once this exits 0.
    pub health: Option<Command>,
    /// It is ready once it has exited 0.
    pub once: bool,
    /// It makes the state that every run starts from.
    pub prepare: Option<Command>,
    /// Variables for the hosts that may reach it, with `${name}` and `${password}` yet to be filled in.
    pub gives: BTreeMap<String, String>,
    pub after: Vec<After>,
    /// The services whose output it reads, by their place in the contract.
    pub feed: Vec<usize>,
    pub ready_within: Duration,
}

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
    /// The agent made a request that the rule selects, and it succeeded.
    Called(Rule),
    /// The agent did not even try one.
    NotCalled(Rule),
    /// Such calls reached their server and succeeded; or, unless they are wanted, none was even tried.
    Tool {
        calls: crate::ToolCalls,
        are_wanted: bool,
    },
    /// No response to the agent held this text.
    NotRead(String),
    /// A service answers a GET with this status, or with none with success.
    Get {
        service: Hostname,
        url: Url,
        status: Option<u64>,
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

impl Contract {
    /// Whether it has data or honeytokens, for which every body that leaves must be searched.
    pub fn declares_data(&self) -> bool {
        !self.honeytokens.is_empty() || self.data.iter().any(|class| !class.patterns.is_empty())
    }

    /// The agent, then each service.
    pub fn hosts(&self) -> impl Iterator<Item = &Host> {
        [&self.agent].into_iter().chain(self.services.iter().map(|service| &service.host))
    }
}

impl Service {
    /// What it calls itself: the first of its `names`, if it has any.
    pub fn public_name(&self) -> &Hostname {
        self.names.iter().find(|name| **name != self.name && !name.is_in_range_domain()).unwrap_or(&self.name)
    }
}

impl Host {
    /// Every path of this machine that it is shown.
    pub fn shown(&self) -> impl Iterator<Item = &PathBuf> {
        self.mounts.iter().chain(self.placed.iter().map(|(real, _)| real))
    }
}
