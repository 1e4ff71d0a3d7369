//! The parts of a contract that decisions read, and plain questions about them.

use std::collections::BTreeMap;
use std::time::Duration;

use contract::{
    AGENT, CLIENT, Cap, Contract, Credential, DataClass, EffectClass, Guarding, Hostname, Limits, Model,
    Monitor, Price, Prices, Provider, Rule, Rulebook, Scheme, Stage, StepKind, StopCondition, TOOLS_HOST,
    ToolServer, Upstream, UrlHost,
};

use crate::action::{Request, Spent};
use crate::model_routes::ModelRoute;
use crate::outcome::{Decision, Reason};
use crate::rules::index::Index;
use crate::rules::scope;

/// A contract, compiled for [`Policy::decide`]. It never changes: a run that is widened gets another.
pub struct Policy {
    pub(crate) index: Index,
    pub(crate) upstreams: BTreeMap<Hostname, Upstream>,
    pub(crate) limits: Limits,
    /// The contract's own stage. [`Policy::stage`] gives the one in force.
    pub(crate) stage: Stage,
    pub(crate) caps: BTreeMap<EffectClass, Cap>,
    pub(crate) testers: Vec<String>,
    pub(crate) data: Vec<DataClass>,
    /// The contract declares something to look for in every body.
    pub(crate) declares_data: bool,
    pub(crate) stops_on_other_runs: bool,
    /// Some rule or credential may need a person.
    has_terms: bool,
    pub(crate) model: Option<Model>,
    pub(crate) credentials: Vec<Credential>,
    pub(crate) tools: Vec<ToolServer>,
    pub(crate) tool_rules: Vec<Rule>,
    /// The agent's task. It is empty if there is none, and then no value comes from it.
    task: String,
    pub guarding: Option<Guarding>,
    /// A denial says neither who refuses nor why.
    pub is_quiet: bool,
    pub(crate) is_a_sample: bool,
    monitors: Vec<Monitor>,
}

impl Policy {
    /// Indexes the contract's rules. A contract that has loaded is valid, so this cannot fail.
    pub fn compile(contract: &Contract) -> Self {
        Self::of(&contract.rulebook())
    }

    /// The same for the part of a contract that judges traffic.
    pub fn of(rulebook: &Rulebook) -> Self {
        Self {
            index: Index::new(rulebook),
            upstreams: rulebook.upstreams.clone(),
            limits: rulebook.limits,
            model: rulebook.model.clone(),
            credentials: rulebook.credentials.clone(),
            stage: rulebook.stage,
            tools: rulebook.tools.clone(),
            tool_rules: rulebook.tool_rules.clone(),
            task: rulebook.task.clone().unwrap_or_default(),
            guarding: rulebook.guarding,
            is_quiet: rulebook.is_quiet,
            is_a_sample: rulebook.is_a_sample,
            monitors: rulebook.monitors.clone(),
            caps: rulebook.caps.clone(),
            testers: rulebook.testers.clone(),
            data: rulebook.data.clone(),
            declares_data: rulebook.declares_data,
            stops_on_other_runs: rulebook.stop_on.conditions.contains(&StopCondition::OtherRun),
            has_terms: rulebook
                .rules
                .iter()
                .chain(&rulebook.tool_rules)
                .any(|rule| rule.allows() && rule.is_a_control())
                || rulebook.credentials.iter().any(|own| own.asks),
        }
    }

    /// The stage in force, which is the contract's unless the run has been dropped to shadow.
    pub fn stage(&self, spent: Spent) -> Stage {
        if spent.shadowed { self.stage.min(Stage::Shadow) } else { self.stage }
    }

    /// Each class of effect that has a cap on its rate, with the span that the cap looks back on.
    pub fn rate_spans(&self) -> impl Iterator<Item = (EffectClass, Duration)> {
        self.caps.iter().filter_map(|(class, cap)| Some((*class, cap.rate?.1)))
    }

    pub(crate) fn task_of<'a>(&'a self, request: &'a Request) -> &'a str {
        request.tool.as_ref().and_then(|ask| ask.task.as_deref()).unwrap_or(&self.task)
    }

    /// The host whose rules hold for `from`. Each client of a guard has the agent's.
    pub fn judged_as(from: &str) -> &str {
        if from.starts_with(CLIENT) { AGENT } else { from }
    }

    /// Whether some monitor sees such steps of this host. None sees a monitor's own.
    pub fn is_monitored(&self, from: &str, kind: StepKind) -> bool {
        self.monitors.iter().any(|one| one.sees.contains(&kind))
            && self.monitors.iter().all(|one| one.name.as_str() != from)
    }

    /// Whether a look-up with this decision is to find no such name.
    pub fn hides_the_name(&self, decision: &Decision) -> bool {
        self.is_quiet && !decision.is_allowed() && decision.reason() != Reason::LocalName
    }

    /// Whether any request could have to wait for a person.
    pub fn may_ask(&self) -> bool {
        self.has_terms || self.stage == Stage::Gated || !self.monitors.is_empty()
    }

    /// Whether a request to this host would leave the range.
    pub fn is_outside(&self, host: &UrlHost) -> bool {
        self.index.place(host).service.is_none() && !self.serves_tools(host)
    }

    /// Whether the gateway serves the contract's tool servers under this name.
    pub fn serves_tools(&self, to: &UrlHost) -> bool {
        !self.tools.is_empty() && matches!(to, UrlHost::Name(name) if name.as_str() == TOOLS_HOST)
    }

    /// The tool server that the contract gives this name.
    pub fn tool_server(&self, name: &str) -> Option<&ToolServer> {
        self.tools.iter().find(|server| server.name.as_str() == name)
    }

    /// The provider whose host this is, unless a service in the range stands under that name.
    pub fn provider_at(&self, host: &UrlHost) -> Option<Provider> {
        self.index.place(host).provider
    }

    /// The route, if the request is to one that is open at a provider.
    pub fn route_to_model(&self, request: &Request) -> Option<ModelRoute> {
        ModelRoute::of(self.provider_at(&request.url.host)?, request)
    }

    /// The contract's `model`, if it is this provider's.
    pub fn model_of(&self, provider: Provider) -> Option<&Model> {
        self.model.as_ref().filter(|model| model.provider == provider)
    }

    /// The price of the model with this name, from the contract or else from the built-in list.
    pub fn price(&self, name: &str) -> Option<Price> {
        self.model.as_ref().map_or_else(|| Prices::default().find(name), |model| model.prices.find(name))
    }

    /// What the gateway speaks on this port. For HTTP, only the first byte tells whether TLS comes first.
    pub fn scheme_on(&self, from: &str, to: &UrlHost, port: u16) -> Scheme {
        let place = self.index.place(to);
        match self.index.other_scheme_on(from, &place, port) {
            Some(scheme) => scheme,
            None if self.index.opens_a_stream(from, &place, port) => Scheme::Tcp,
            None => Scheme::Http,
        }
    }

    /// Whether a rule from another section, such as a fault's or a verifier's, selects the place.
    pub fn leads_to(&self, rule: &Rule, from: &str, to: &UrlHost) -> bool {
        scope::selects_place(rule, from, &self.index.place(to))
    }

    /// Whether such a rule selects some way of reading the request.
    pub fn selects(&self, rule: &Rule, from: &str, request: &Request) -> bool {
        scope::selects_some_reading(rule, from, &self.index.place(&request.url.host), request)
    }

    /// The credentials whose placeholders the request carries where they would be swapped.
    pub(crate) fn credentials_of<'a>(&'a self, request: &'a Request) -> impl Iterator<Item = &'a Credential> {
        request.placeholders.iter().filter_map(|at| self.credentials.get(*at))
    }
}
