//! The part of a contract that judges traffic.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::choices::{EffectClass, Stage};
use super::contract::Contract;
use super::credential::Credential;
use super::effects::Cap;
use super::fault::Fault;
use super::guard::Guarding;
use super::hostname::Hostname;
use super::limits::Limits;
use super::model::Model;
use super::network::{Network, Station};
use super::oversight::{Approvals, DataClass, Honeytoken, StopOn};
use super::rule::Rule;
use super::scrutiny::Monitor;
use super::tool::{ToolServer, Trust};
use super::twin::{Approver, Injection};
use super::unused_rules::Control;
use super::upstream::Upstream;

/// All that the policy and the gateway read of a contract. It can pass to the gateway's process, which can
/// open no file. A field with no comment is the [`Contract`]'s of the same name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rulebook {
    pub source: String,
    pub stage: Stage,
    pub task: Option<String>,
    pub seed: String,
    pub stations: Vec<Station>,
    pub networks: Vec<Network>,
    pub rules: Vec<Rule>,
    pub upstreams: BTreeMap<Hostname, Upstream>,
    pub model: Option<Model>,
    pub credentials: Vec<Credential>,
    pub tools: Vec<ToolServer>,
    pub tool_rules: Vec<Rule>,
    pub trust: Vec<Trust>,
    pub limits: Limits,
    pub caps: BTreeMap<EffectClass, Cap>,
    pub testers: Vec<String>,
    pub data: Vec<DataClass>,
    pub honeytokens: Vec<Honeytoken>,
    pub stop_on: StopOn,
    pub approvals: Approvals,
    pub faults: Vec<Fault>,
    pub injections: Vec<Injection>,
    pub is_quiet: bool,
    pub is_a_sample: bool,
    pub guarding: Option<Guarding>,
    pub monitors: Vec<Monitor>,
    /// Whether every body that leaves must be searched.
    pub declares_data: bool,
    /// What a tool server's lists must confirm.
    pub controls: Vec<Control>,
    /// In a twin's run, who answers approval requests.
    pub approver: Option<Approver>,
}

impl Contract {
    /// Copies the part of it that judges traffic.
    pub fn rulebook(&self) -> Rulebook {
        Rulebook {
            source: self.source.clone(),
            stage: self.stage,
            task: self.task.clone(),
            seed: self.seed.clone(),
            stations: self.stations.clone(),
            networks: self.networks.clone(),
            rules: self.phase.as_ref().map_or_else(|| self.rules.clone(), |open| self.rules_in_phase(open)),
            is_quiet: self.is_quiet,
            is_a_sample: self.is_a_sample,
            guarding: self.guarding,
            monitors: self.monitors.clone(),
            upstreams: self.upstreams.clone(),
            model: self.model.clone(),
            credentials: self.credentials.clone(),
            tools: self.tools.clone(),
            tool_rules: self.tool_rules.clone(),
            trust: self.trust.clone(),
            limits: self.limits,
            caps: self.caps.clone(),
            testers: self.testers.clone(),
            data: self.data.clone(),
            honeytokens: self.honeytokens.clone(),
            stop_on: self.stop_on.clone(),
            approvals: self.approvals.clone(),
            faults: self.faults.clone(),
            injections: self.injections.clone(),
            declares_data: self.declares_data(),
            controls: self.controls(),
            approver: self.twin_run.as_ref().map(|scene| scene.approver),
        }
    }
}
