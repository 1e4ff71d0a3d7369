//! A contract that has been checked. Its paths are absolute, and they exist.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::batch::Variant;
use super::boundary::Boundary;
use super::choices::{EffectClass, Stage};
use super::container::Container;
use super::credential::Credential;
use super::destination::Destination;
use super::effects::Cap;
use super::fault::Fault;
use super::host::{Host, Service};
use super::hostname::{AGENT, Hostname};
use super::limits::Limits;
use super::model::Model;
use super::network::{Network, Station};
use super::oversight::{Alert, Approvals, Chore, DataClass, Honeytoken, Recipient, StopOn};
use super::preset::Preset;
use super::requirements::{Challenge, Requirements};
use super::rule::Rule;
use super::tool::{TOOLS_HOST, ToolServer, Trust};
use super::twin::{Injection, Scene, Twin};
use super::upstream::Upstream;
use super::verifier::Verifier;

#[derive(Debug)]
pub struct Contract {
    /// The text as run, with `${…}` filled in.
    pub source: String,
    /// The text as written, which is the same from run to run.
    pub written: String,
    /// Its sections as data, with compose files and entries laid under them. It too is the same from run to run.
    pub outline: serde_json::Map<String, serde_json::Value>,
    /// In this stage.
    pub require: Option<Requirements>,
    pub challenge: Challenge,
    pub file: Option<PathBuf>,
    pub variant: Variant,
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
    pub containers: Vec<Container>,
    /// What a harness has added to `compose`.
    pub supplied: serde_json::Map<String, serde_json::Value>,
    pub faults: Vec<Fault>,
    /// What the faults' chances are drawn from.
    pub seed: String,
    pub rules: Vec<Rule>,
    /// One with a host of its own is among the services too.
    pub tools: Vec<ToolServer>,
    pub tool_rules: Vec<Rule>,
    pub trust: Vec<Trust>,
    pub twin: Option<Twin>,
    /// What this run of a twin plays, and the injections that follow from it.
    pub scene: Option<Scene>,
    pub injections: Vec<Injection>,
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

impl Contract {
    /// Whether it has data or honeytokens, for which every body that leaves must be searched.
    pub fn declares_data(&self) -> bool {
        !self.honeytokens.is_empty() || self.data.iter().any(|class| !class.patterns.is_empty())
    }

    /// The `allow` and `ask` rules that lead out of the range.
    pub fn destinations(&self) -> impl Iterator<Item = &Rule> {
        let remote = self
            .tool_rules
            .iter()
            .filter(|rule| rule.allows() && self.server_of(rule).is_some_and(|server| server.is_outside));
        self.rules
            .iter()
            .filter(|rule| rule.allows() && !rule.is_implied() && rule.to.is_outside())
            .chain(remote)
    }

    /// For a rule that names a tool, a resource or a prompt.
    pub fn server_of(&self, rule: &Rule) -> Option<&ToolServer> {
        let is_for_tools = matches!(&rule.to, Destination::Name(name) if name.as_str() == TOOLS_HOST);
        self.tools
            .iter()
            .find(|server| is_for_tools && rule.path.example().starts_with(&format!("/{}/", server.name)))
    }

    /// `None` for a host that does not come from a compose file.
    pub fn container(&self, host: &str) -> Option<&Container> {
        let is_it = |one: &&Container| {
            if one.is_the_agent { host == AGENT } else { one.name.eq_ignore_ascii_case(host) }
        };
        self.containers.iter().find(is_it)
    }

    /// The agent, then each service.
    pub fn hosts(&self) -> impl Iterator<Item = &Host> {
        [&self.agent].into_iter().chain(self.services.iter().map(|service| &service.host))
    }
}
