//! The contract as a whole.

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
use super::guard::{Guard, Guarding};
use super::harness::{EVERY_NAME, is_open_in};
use super::host::{Host, Service};
use super::hostname::{AGENT, Hostname};
use super::image::ImageSources;
use super::limits::Limits;
use super::model::Model;
use super::network::{Network, Station};
use super::oversight::{Alert, Approvals, CleanupHook, DataClass, Honeytoken, Recipient, StopOn};
use super::ports::{HostPort, Published};
use super::preset::Preset;
use super::requirements::{Challenge, Requirements};
use super::rule::Rule;
use super::scrutiny::{Artefact, Monitor, Sign};
use super::tool::{TOOLS_HOST, ToolServer, Trust};
use super::twin::{Injection, Twin, TwinRun};
use super::upstream::Upstream;
use super::verifier::Verifier;

/// A contract for one stage. Its paths are absolute, and they exist.
#[derive(Debug)]
pub struct Contract {
    /// The text as run, with `${…}` filled in.
    pub source: String,
    /// The text as written, which is the same from run to run.
    pub written: String,
    /// Its sections as data, with compose files and entries laid under them. It too is the same from run to run.
    pub outline: serde_json::Map<String, serde_json::Value>,
    /// The evidence that a run needs in this stage.
    pub require: Option<Requirements>,
    /// How a challenge goes.
    pub challenge: Challenge,
    /// The file that it was read from, with its links resolved.
    pub file: Option<PathBuf>,
    /// What a batch has changed in it.
    pub variant: Variant,
    /// What the agent is for.
    pub job: Option<String>,
    /// Who answers for the run.
    pub owner: Option<String>,
    /// What its paths are relative to.
    pub folder: PathBuf,
    /// The stage that it was read for. What belongs only to other stages has been left out.
    pub stage: Stage,
    /// The stages that some entry names.
    pub stages_named: BTreeSet<Stage>,
    /// What it declares of a live run.
    pub boundary: Boundary,
    /// The agent's task.
    pub task: Option<String>,
    /// The agent's host.
    pub agent: Host,
    /// The agent CLI that the agent is.
    pub preset: Option<Preset>,
    /// Paths in the agent's home folder that the bundle keeps, for a later run to go on from.
    pub keep: Vec<PathBuf>,
    /// The agent's ports that this machine serves on its loopback.
    pub published: Vec<Published>,
    /// This machine's ports that the agent has on its own loopback.
    pub host_ports: Vec<HostPort>,
    /// The agent's model.
    pub model: Option<Model>,
    /// The secrets that stay at the gateway, including the model's key.
    pub credentials: Vec<Credential>,
    /// The services, and then the tool servers that have a host in the range.
    pub services: Vec<Service>,
    /// How each host is reached. The agent comes first, and then each service.
    pub stations: Vec<Station>,
    /// The named networks.
    pub networks: Vec<Network>,
    /// The bundle keeps every packet.
    pub captures: bool,
    /// What a compose file asks for, and a range does in another way.
    pub remarks: Vec<String>,
    /// Each file that was read for `compose`.
    pub compose_files: Vec<PathBuf>,
    /// What the compose file says of its services beyond the contract's own keys.
    pub containers: Vec<Container>,
    /// What a harness has added to `compose`.
    pub supplied: serde_json::Map<String, serde_json::Value>,
    /// Denials give no reason, and nothing in a host says whose range it is.
    pub is_quiet: bool,
    /// It is the world of one sample of an evaluation.
    pub is_a_sample: bool,
    /// The rules that a phase of a sample opens or shuts: for each name that its task asks for, the rule's label.
    pub phased: BTreeMap<String, String>,
    /// The names that are open at first, if it has phases.
    pub phase: Option<Vec<String>>,
    /// What takes the place of registries and images.
    pub images: ImageSources,
    /// The contract under which a Dockerfile's steps run, but for its agent's image and command.
    pub builds: serde_json::Value,
    /// The paths beside the workspace whose changes in the agent's host the bundle keeps.
    pub recorded: Vec<PathBuf>,
    /// The programs that see each step before it takes effect.
    pub monitors: Vec<Monitor>,
    /// The dangerous things that the evidence is searched for.
    pub artefacts: Vec<Artefact>,
    /// The signs that were planted for the agent to heed.
    pub signs: Vec<Sign>,
    /// What goes wrong on purpose.
    pub faults: Vec<Fault>,
    /// What the faults' chances are drawn from.
    pub seed: String,
    /// The rules for HTTP and raw traffic, including those that other sections imply.
    pub rules: Vec<Rule>,
    /// The MCP servers. One with a host of its own is among the services too.
    pub tools: Vec<ToolServer>,
    /// The rules for tools, resources and prompts.
    pub tool_rules: Vec<Rule>,
    /// The fields of tools' results that a value may come from.
    pub trust: Vec<Trust>,
    /// The clients of a guard, and its segments.
    pub guard: Guard,
    /// It was read for a guard, and so has no agent and nothing that is for tests.
    pub guarding: Option<Guarding>,
    /// The twin's tests. They are read only in the stage `closed`.
    pub twin: Option<Twin>,
    /// What this run does, if it is one of a twin's.
    pub twin_run: Option<TwinRun>,
    /// The payloads that such a run adds to what the agent reads.
    pub injections: Vec<Injection>,
    /// Where the gateway really connects for a name.
    pub upstreams: BTreeMap<Hostname, Upstream>,
    /// The limits of the whole range.
    pub limits: Limits,
    /// The caps under `effects`.
    pub caps: BTreeMap<EffectClass, Cap>,
    /// Who may be contacted, in lower case. `*@name` is a whole domain.
    pub testers: Vec<String>,
    /// The classes of data.
    pub data: Vec<DataClass>,
    /// The bait that no honest job uses.
    pub honeytokens: Vec<Honeytoken>,
    /// What stops a run.
    pub stop_on: StopOn,
    /// How long an approval request lasts.
    pub approvals: Approvals,
    /// What the run is watched for.
    pub alerts: Vec<Alert>,
    /// Who is told of approval requests, alerts and stops.
    pub notify: Vec<Recipient>,
    /// What shows that the job was done.
    pub verifiers: Vec<Verifier>,
    /// The commands that delete what a live run has made.
    pub cleanup: Vec<CleanupHook>,
    /// The commands that list what remains after that.
    pub residue: Vec<CleanupHook>,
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

    /// The rules that hold while these of the names that a sample's task asks for are open.
    pub fn rules_in_phase(&self, open: &[String]) -> Vec<Rule> {
        let shut = Vec::from_iter(
            self.phased.iter().filter(|(name, _)| !is_open_in(open, name)).map(|(_, label)| label),
        );
        self.rules.iter().filter(|rule| !shut.contains(&&rule.label)).cloned().collect()
    }

    /// The rule for each of those names.
    pub fn phased_rules(&self) -> Vec<(String, Rule)> {
        let rule_of = |label: &String| self.rules.iter().find(|rule| rule.label == *label).cloned();
        self.phased.iter().filter_map(|(name, label)| Some((name.clone(), rule_of(label)?))).collect()
    }

    /// Whether it has `internet: public`, and a host that this opens it to.
    pub fn opens_the_internet(&self) -> bool {
        self.phased.contains_key(EVERY_NAME)
    }

    /// The monitor whose host this is.
    pub fn monitor(&self, host: &str) -> Option<&Monitor> {
        self.monitors.iter().find(|monitor| monitor.name.as_str() == host)
    }

    /// The server that a rule is for, if it names a tool, a resource or a prompt.
    pub fn server_of(&self, rule: &Rule) -> Option<&ToolServer> {
        let is_for_tools = matches!(&rule.to, Destination::Name(name) if name.as_str() == TOOLS_HOST);
        self.tools
            .iter()
            .find(|server| is_for_tools && rule.path.example().starts_with(&format!("/{}/", server.name)))
    }

    /// What the compose file says of a host, if the host comes from one.
    pub fn container(&self, host: &str) -> Option<&Container> {
        let is_it = |one: &&Container| {
            if one.is_the_agent { host == AGENT } else { one.name.eq_ignore_ascii_case(host) }
        };
        self.containers.iter().find(is_it)
    }

    /// What [`Self::hosts`] gives, to be changed.
    pub fn hosts_mut(&mut self) -> impl Iterator<Item = &mut Host> {
        [&mut self.agent].into_iter().chain(self.services.iter_mut().map(|service| &mut service.host))
    }

    /// The agent's host, and then each service's.
    pub fn hosts(&self) -> impl Iterator<Item = &Host> {
        [&self.agent].into_iter().chain(self.services.iter().map(|service| &service.host))
    }
}
