//! Pure decisions about what a host may reach.
//!
//! [`Policy::decide`] is the one decision point: `explain`, DNS, packet flows and HTTP all ask it.
//! It does no I/O, takes its counters as an argument, and alone can make a [`Permit`].

mod action;
mod bodies;
mod credentials;
mod decision;
mod fields;
mod grounds;
mod index;
mod leaks;
mod model;
mod origins;
mod packets;
mod readings;
mod reason;
mod request;
mod reserved;
mod shelf;
mod staging;
mod streams;
mod success;
mod terms;
mod tools;
mod within;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use contract::{
    Case, Contract, Destination, Effect, Hostname, Rule, Stage, StopCondition, Upstream, UrlHost,
};

pub use action::{Action, Answer, Request, Retry, Spent, Struck, Used};
pub use bodies::Scrutiny;
pub use decision::{About, Decision, Fix, Permit, Route};
pub use fields::Fields;
use index::{Index, Place};
pub use leaks::Found;
pub use model::{Api, ModelCall};
pub use origins::{leaves, links};
pub use reason::Reason;
pub use reserved::is_private;
pub use success::Success;
pub use terms::Charge;
pub use tools::ToolAsk;

/// Each allowed address needs listeners of its own, which bounds the block that a rule can allow.
const MAX_BLOCK_BITS: u8 = 8;

pub struct Policy {
    index: Index,
    upstreams: BTreeMap<Hostname, Upstream>,
    limits: contract::Limits,
    stage: Stage,
    caps: BTreeMap<contract::EffectClass, contract::Cap>,
    testers: Vec<String>,
    data: Vec<contract::DataClass>,
    /// The contract declares something to look for in every body.
    declares_data: bool,
    stops_on_other_runs: bool,
    /// Some rule or credential may need a person.
    has_terms: bool,
    model: Option<contract::Model>,
    credentials: Vec<contract::Credential>,
    tools: Vec<contract::ToolServer>,
    tool_rules: Vec<Rule>,
    task: String,
}

impl Policy {
    pub fn compile(contract: &Contract) -> Self {
        Self {
            index: Index::new(contract),
            upstreams: contract.upstreams.clone(),
            limits: contract.limits,
            model: contract.model.clone(),
            credentials: contract.credentials.clone(),
            stage: contract.stage,
            tools: contract.tools.clone(),
            tool_rules: contract.tool_rules.clone(),
            task: contract.task.clone().unwrap_or_default(),
            caps: contract.caps.clone(),
            testers: contract.testers.clone(),
            data: contract.data.clone(),
            declares_data: contract.declares_data(),
            stops_on_other_runs: contract.stop_on.conditions.contains(&StopCondition::OtherRun),
            has_terms: contract
                .rules
                .iter()
                .chain(&contract.tool_rules)
                .any(|rule| rule.allows() && rule.is_a_control())
                || contract.credentials.iter().any(|own| own.asks),
        }
    }

    /// Decides what the host `from` may do, given what the run has spent so far.
    pub fn decide(&self, from: &str, action: &Action<'_>, spent: Spent) -> Decision {
        let mut decision = self.decide_by_kind(from, action, spent);
        let used = match action {
            Action::Request(request) => Some(&request.url.host),
            Action::Flow { to, ports: Some(ports) } if ports.protocol != contract::Protocol::Icmp => {
                Some(*to)
            }
            _ => None,
        };
        if decision.is_allowed()
            && used.and_then(|to| self.index.place(to).service).is_some_and(|one| one.is_decoy)
        {
            return decision.at_a_decoy();
        }
        if let Action::Request(Request { struck, .. }) = action
            && decision.permit().is_some()
            && !struck.labels.is_empty()
        {
            decision = decision.with_detail(struck.labels.join(", "));
        }
        let is_unlisted =
            |to: &UrlHost| live_allow(&self.index.covering(from, &self.index.place(to))).is_none();
        decision.unlisted = decision.is_violation()
            && match action {
                _ if decision.rule().is_some_and(|rule| rule.starts_with("surfaces.forbidden")) => true,
                Action::Lookup(_) => true,
                Action::Flow { to, .. } => self.index.place(to).service.is_none() || is_unlisted(to),
                Action::Request(request) => request.tool.is_none() && is_unlisted(&request.url.host),
                _ => false,
            };
        decision
    }

    /// Whether any request could have to wait for a person.
    pub fn may_ask(&self) -> bool {
        self.has_terms || self.stage == Stage::Gated
    }

    fn decide_by_kind(&self, from: &str, action: &Action<'_>, spent: Spent) -> Decision {
        match action {
            Action::Lookup(name) => self.lookup(from, name),
            Action::LeakingLookup(found) => self.leaking_name(found),
            Action::Notify(url) => {
                Decision::permitted(None, Permit::own((*url).clone(), self.way_to_operator(url)))
            }
            Action::Flow { to, ports } => self.flow(from, to, *ports),
            Action::Verify(url) => match self.index.place(&url.host).service {
                Some(service) => {
                    let permit = Permit::own((*url).clone(), Route::Service(service.name.clone()));
                    Decision::permitted(None, Permit { method: "GET".to_owned(), ..permit })
                }
                None => Decision::denied(Reason::NoRule),
            },
            Action::ChangedTool => Decision::denied(Reason::ToolChanged),
            Action::Request(request) if let Some(ask) = &request.tool => self.tool(from, request, ask, spent),
            Action::Request(request) => self.request(from, request, spent),
            Action::Rest { request, first } => self.rest(from, request, first, spent),
            Action::Refresh(credential) => self.refresh(*credential, spent),
            Action::Neighbour => Decision::excused(Reason::NeighbourTraffic),
            Action::Unreadable => Decision::denied(Reason::Malformed),
            Action::Oversized(bound) => Decision::denied(Reason::TooLarge).with_detail((*bound).to_owned()),
        }
    }

    /// The ports on which the hub must listen for `from` at `to`. Empty when no rule names it.
    pub fn ports(&self, from: &str, to: &UrlHost) -> BTreeSet<u16> {
        if self.serves_tools(to) {
            return [80, 443].into();
        }
        let place = self.index.place(to);
        let rules = self.index.covering(from, &place);
        let allowed = rules.iter().filter(|rule| rule.allows()).flat_map(|rule| &rule.endpoints);
        let mut ports: BTreeSet<u16> = allowed.map(|endpoint| endpoint.port).collect();
        if !ports.is_empty() {
            ports.extend(place.own_port());
        }
        match to {
            _ if let Some(station) = place.service.filter(|station| station.is_direct()) => {
                let is_open = live_allow(&rules).is_some();
                ports.retain(|port| is_open && station.doors().contains(port));
            }
            // A name answers on these even when denied, so that the client reads the reason.
            UrlHost::Name(_) if !rules.is_empty() => ports.extend([80, 443]),
            _ if live_allow(&rules).is_none() => ports.clear(),
            _ => {}
        }
        ports
    }

    /// Every address that `from` may reach by address, or the rule whose block is too wide to serve.
    pub fn addresses(&self, from: &str) -> Result<BTreeSet<IpAddr>, &Rule> {
        let mut addresses = BTreeSet::new();
        for rule in self.index.blocks().filter(|rule| rule.allows() && rule.from.contains(from)) {
            if Self::is_too_wide(rule) {
                return Err(rule);
            }
            if let Destination::Block(block) = rule.to {
                let singles = block.subnets(block.max_prefix_len()).into_iter().flatten();
                addresses.extend(singles.map(|single| single.addr()));
            }
        }
        Ok(addresses)
    }

    /// Whether the rule allows more addresses than the hub can listen on.
    pub fn is_too_wide(rule: &Rule) -> bool {
        rule.allows()
            && matches!(rule.to, Destination::Block(b) if b.max_prefix_len() - b.prefix_len() > MAX_BLOCK_BITS)
    }

    fn lookup(&self, from: &str, name: &Hostname) -> Decision {
        if name.is_localhost() {
            return Decision::allowed(Reason::LocalName, None);
        }
        if name.is_under("in-addr.arpa") || name.is_under("ip6.arpa") {
            return Decision::excused(Reason::ReverseLookup);
        }
        let to = UrlHost::Name(name.clone());
        if self.serves_tools(&to) {
            return Decision::allowed(Reason::Allowed, None);
        }
        let place = self.index.place(&to);
        if place.service.is_some_and(|own| own.name.as_str() == from && own.is_direct()) {
            return Decision::allowed(Reason::LocalName, None);
        }
        let rules = self.index.covering(from, &place);
        if let Some(allow) = live_allow(&rules) {
            return Decision::allowed(Reason::Allowed, Some(allow));
        }
        let denies: Vec<&Rule> = rules.into_iter().filter(|rule| !rule.allows()).collect();
        let whole: Vec<&Rule> = denies.iter().copied().filter(|rule| rule.is_whole()).collect();
        let mut denies = if whole.is_empty() { denies } else { whole };
        denies.sort_by_key(|rule| weight(rule));
        let deciding = denies.iter().copied().find(|rule| !index::is_replaced(rule, &denies, Case::Exact));
        self.refusal(deciding.as_slice(), from, &place, &[], || place.rule_name())
    }

    /// The denial that follows from the rules that remain.
    fn refusal(
        &self,
        rules: &[&Rule],
        from: &str,
        place: &Place<'_>,
        methods: &[String],
        to: impl FnOnce() -> String,
    ) -> Decision {
        let denies = rules.iter().filter(|rule| !rule.allows());
        if let Some(rule) = denies.min_by_key(|rule| weight(rule)) {
            return Decision::denied_by(rule);
        }
        if place.is_unreachable() {
            return Decision::denied(Reason::NoRule);
        }
        Decision::denied(Reason::NoRule).with_fix(Fix {
            from: Some(from.to_owned()).filter(|from| from != contract::AGENT),
            to: to(),
            methods: methods.to_vec(),
            outside: place.service.is_none(),
        })
    }
}

/// The least is the weightiest. An unexpected deny outweighs an expected one.
fn weight(deny: &Rule) -> (bool, Option<usize>) {
    (deny.effect == Effect::Deny { expected: true }, deny.line)
}

/// Of the rules that cover one place, an allow that no deny shuts out there.
fn live_allow<'a>(rules: &[&'a Rule]) -> Option<&'a Rule> {
    let allows = || rules.iter().copied().filter(|rule| rule.allows());
    let denies = rules.iter().filter(|rule| !rule.allows());
    let denies: Vec<_> = denies.map(|deny| (deny, OnceCell::new())).collect();
    let stands = |deny: &Rule| !allows().any(|allow| index::is_exception(allow, deny, Case::Exact));
    allows().find(|allow| {
        !denies.iter().any(|(deny, known)| {
            deny.contains_requests_of(allow, Case::Exact) && *known.get_or_init(|| stands(deny))
        })
    })
}
