//! `allow`, `ask`, `deny` and `surfaces.forbidden`. A rule that can never apply is refused here.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::raw::{Target, settle_stream, stream_port};
use super::stages::Staging;
use super::{boundary, terms};
use crate::error::{Parsed, Problem, Span};
use crate::fields::Fields;
use crate::model::{Service, Upstream};
use crate::name::{AGENT, Hostname};
use crate::path::Case;
use crate::rule::{Effect, Rule, WEBSOCKET};
use crate::target::{self, Destination, Endpoint, Parts};
use crate::words::Stage;
use crate::yaml::Node;

pub(super) const ALLOW_KEYS: &[&str] = &["to", "from", "methods", "why", "access", "stages"];
pub(super) const DENY_KEYS: &[&str] = &["to", "from", "methods", "why", "expected", "stages"];

const METHODS: &[&str] = &[
    "GET",
    "HEAD",
    "OPTIONS",
    "POST",
    "PUT",
    "PATCH",
    "DELETE",
    WEBSOCKET,
    "TRACE",
    "QUERY",
    "PURGE",
    "PROPFIND",
    "PROPPATCH",
    "MKCOL",
    "MKCALENDAR",
    "COPY",
    "MOVE",
    "LOCK",
    "UNLOCK",
    "REPORT",
    "SEARCH",
];

/// What rules may refer to.
pub(super) struct Scope<'a> {
    pub stage: Stage,
    pub staging: &'a Staging,
    pub services: &'a [Service],
    pub stations: &'a [crate::Station],
    pub networks: &'a [crate::Network],
    /// The services of other stages.
    pub absent: &'a [Hostname],
    pub upstreams: &'a BTreeMap<Hostname, Upstream>,
}

impl Scope<'_> {
    pub fn rules<'n>(&self, contract: &Fields<'n>) -> Parsed<Vec<Rule>> {
        let read = |list: &str| -> Parsed<Vec<(Rule, &Node)>> {
            let nodes = contract
                .list(list, Ok)?
                .into_iter()
                .enumerate()
                .filter(|(_, node)| !super::tools::is_a_rule(node));
            let rules = nodes.map(|(index, node)| Ok(self.rule(node, list, index)?.map(|rule| (rule, node))));
            rules.filter_map(Result::transpose).collect()
        };
        let (allows, asks, mut denies) = (read("allow")?, read("ask")?, read("deny")?);
        refuse_cancelled(&allows, &asks, "asks about")?;
        let allows = [allows, asks].concat();
        refuse_cancelled(&allows, &denies, "denies")?;
        // A block that is denied stays so outside the range too.
        let beyond = |(rule, node): &(Rule, &'n Node)| match rule.to {
            Destination::Inside { block, .. } => {
                Some((Rule { to: Destination::Block(block.into()), raw: Vec::new(), ..rule.clone() }, *node))
            }
            _ => None,
        };
        let forbidden = boundary::surfaces(contract)?.and_then(|surfaces| surfaces.get("forbidden"));
        for (index, node) in forbidden.map_or(&[][..], boundary::unless_none).iter().enumerate() {
            denies.push((self.forbidden(node, index, &allows)?, node));
        }
        refuse_shut_streams(&allows, &denies)?;
        let outer: Vec<_> = denies.iter().filter_map(beyond).collect();
        Ok(allows.into_iter().chain(denies).chain(outer).map(|(rule, _)| rule).collect())
    }

    /// A forbidden surface holds for every host, and unless it names a port, on every port.
    fn forbidden(&self, node: &Node, index: usize, allows: &[(Rule, &Node)]) -> Parsed<Rule> {
        let rule = node.parsed(|to| self.for_every_host(to, &format!("surfaces.forbidden[{index}]")))?;
        let mut rule = Rule { effect: Effect::Forbid, line: Some(node.span.line), ..rule };
        rule.raw = node.parsed(|text| self.target(text))?.raw;
        if !names_a_port(node.text()?) {
            rule.endpoints = Endpoint::all(None, None).into_iter().map(Endpoint::on_every_port).collect();
        }
        match allows.iter().find(|(allow, _)| rule.contains(allow, Case::Folded)) {
            None => Ok(rule),
            Some((_, allow)) => Err(allow
                .problem(format!("this rule can never apply: line {} forbids that surface", node.span.line))
                .help("remove one of them; no rule is an exception to a forbidden surface")),
        }
    }

    /// `None` for a rule of other stages.
    fn rule(&self, node: &Node, list: &str, index: usize) -> Parsed<Option<Rule>> {
        let allow = list != "deny";
        let keys = if allow { [ALLOW_KEYS, terms::KEYS].concat() } else { DENY_KEYS.to_vec() };
        let fields = node.is_map().then(|| node.fields("a rule", &keys)).transpose()?;
        if !fields.as_ref().map_or(Ok(true), |fields| self.staging.admits(fields))? {
            return Ok(None);
        }
        let get = |key| fields.as_ref().and_then(|fields| fields.get(key));
        let to_node =
            fields.as_ref().map_or(Ok(node), |fields| fields.required("to", "docs.example.test"))?;
        let Target { to, mut endpoints, path, mut raw } = to_node.parsed(|text| self.target(text))?;
        settle_stream(node, allow, &mut endpoints)?;
        if !allow {
            cover_every_port(to_node.text()?, &mut endpoints);
        }
        let mut of_requests =
            ["methods", "access"].iter().chain(terms::KEYS).filter(|key| get(key).is_some());
        if let Some(key) = of_requests.next().or((list == "ask").then_some(&"ask")) {
            if self.selects_no_request(&to, &endpoints) {
                return Err(node
                    .problem(format!("`{key}` is for HTTP requests, and this rule selects none"))
                    .help("raw traffic can only be allowed or denied; to have it judged as HTTP, give the service `http`"));
            }
            raw.clear();
        }
        if allow && self.stage == Stage::Closed && to.is_outside() {
            return Err(to_node
                .problem(format!("`{}` is outside the range, and the stage is `closed`", to_node.text()?))
                .help(
                    "give its name to a service with `names`, keep the rule to live `stages`, or set `stage: shadow` or `stage: bounded`",
                ));
        }
        let effect = if allow {
            let access = get("access").map(|node| node.choice("access", &[("read", ())]));
            let read = access.transpose()?.is_some();
            if list == "ask" { Effect::Ask { read } } else { Effect::Allow { read } }
        } else {
            Effect::Deny { expected: get("expected").map_or(Ok(false), Node::flag)? }
        };
        Ok(Some(Rule {
            label: format!("{list}[{index}] {}", to_node.text()?.trim()),
            line: Some(node.span.line),
            why: get("why").map(Node::string).transpose()?,
            effect,
            from: get("from").map_or_else(|| Ok([AGENT.to_owned()].into()), |node| self.sources(node))?,
            to,
            endpoints,
            raw,
            path,
            methods: get("methods").map(|node| methods(node, allow)).transpose()?,
            terms: fields
                .as_ref()
                .map(|fields| terms::terms(fields, self, Default::default()))
                .transpose()?
                .unwrap_or_default()
                .into(),
        }))
    }

    /// A rule that lets the agent reach `to`, for a section other than `allow` and `deny`.
    pub fn implied(&self, to: &str, section: &str) -> Parsed<Rule> {
        let label = format!("{section} {to}");
        let Target { to, endpoints, path, .. } = self.target(to)?;
        if stream_port(&endpoints).is_some() {
            return Err(Problem::new("only `allow`, `ask` and `deny` take raw TCP to the outside")
                .help("remove `tcp://`"));
        }
        let (effect, from) = (Effect::Allow { read: false }, [AGENT.to_owned()].into());
        Ok(Rule {
            label,
            line: None,
            why: None,
            effect,
            from,
            to,
            endpoints,
            raw: Vec::new(),
            path,
            methods: None,
            terms: Default::default(),
        })
    }

    pub fn for_every_host(&self, to: &str, section: &str) -> Parsed<Rule> {
        let from = [AGENT].into_iter().chain(self.service_names()).map(str::to_owned).collect();
        Ok(Rule { from, ..self.implied(to, section)? })
    }

    pub fn no_such_service(&self, name: &Hostname) -> Problem {
        if self.absent.contains(name) {
            return Problem::new(format!("the service `{name}` is not in the stage `{}`", self.stage.name()))
                .help("give this entry the same `stages` as the service");
        }
        let problem = Problem::new(format!("no service is called `{name}`"));
        match self.service_names().collect::<Vec<_>>().as_slice() {
            [] => problem.help("declare it under `services`"),
            names => problem.choices(name.as_str(), names),
        }
    }

    pub fn sources(&self, node: &Node) -> Parsed<BTreeSet<String>> {
        let source = |node: &Node| {
            let name = node.parsed(target::hostname)?;
            let network = self.networks.iter().find(|one| one.name == name.as_str());
            if let Some(Destination::Inside { members, .. }) =
                network.and_then(|one| self.inside(one.block.into()))
            {
                return Ok(members.iter().map(Hostname::to_string).collect());
            }
            match self.station(&name) {
                Some(station) => Ok(vec![station.name.to_string()]),
                None if self.absent.contains(&name) => Err(self.no_such_service(&name).at(node.span)),
                None => {
                    let hosts: Vec<&str> = [AGENT].into_iter().chain(self.service_names()).collect();
                    Err(node.problem(format!("no host is called `{name}`")).choices(name.as_str(), &hosts))
                }
            }
        };
        Ok(not_empty(node, "from")?
            .iter()
            .map(source)
            .collect::<Parsed<Vec<Vec<String>>>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    pub fn service(&self, name: &Hostname) -> Option<&Service> {
        self.services.iter().find(|service| service.names.contains(name))
    }

    pub fn service_names(&self) -> impl Iterator<Item = &str> {
        self.services.iter().map(|service| service.name.as_str())
    }
}

/// A `to` that only raw traffic can have does not split, and keeps the ports that it has.
fn names_a_port(to: &str) -> bool {
    !Parts::split(to, true).is_ok_and(|parts| parts.port.is_none())
}

/// What shuts something out does so on every port, unless its `to` names one.
pub(super) fn cover_every_port(to: &str, endpoints: &mut [Endpoint]) {
    if !names_a_port(to) {
        for endpoint in endpoints {
            *endpoint = endpoint.on_every_port();
        }
    }
}

pub(super) fn methods(node: &Node, allow: bool) -> Parsed<BTreeSet<String>> {
    let choices: Vec<(&str, &str)> = METHODS.iter().map(|method| (*method, *method)).collect();
    let method = |node: &Node| node.choice("method", &choices).map(str::to_owned);
    let mut methods: BTreeSet<String> =
        not_empty(node, "methods")?.iter().map(method).collect::<Parsed<_>>()?;
    // A server that ignores the upgrade answers the GET, so an upgrade is judged as both.
    if allow && methods.contains(WEBSOCKET) {
        methods.insert("GET".to_owned());
    }
    Ok(methods)
}

pub(super) fn not_empty<'a>(node: &'a Node, key: &str) -> Parsed<&'a [Node]> {
    match node.one_or_many() {
        [] => Err(node
            .problem(format!("`{key}` is empty, so this can never apply"))
            .help(format!("list at least one, or remove `{key}`"))),
        items => Ok(items),
    }
}

/// An allow with exactly the scope of a stricter rule is no exception to it, and loses every time. A
/// denial of every port is compared on the usual ones, so that `a.test` in both lists stays a mistake.
pub(super) fn refuse_cancelled(allows: &[(Rule, &Node)], denies: &[(Rule, &Node)], verb: &str) -> Parsed<()> {
    let usual =
        |one: &Endpoint| if one.is_on_every_port() { Endpoint::default_for(one.scheme) } else { *one };
    let mut by_destination: HashMap<&Destination, Vec<Rule>> = HashMap::new();
    for (deny, _) in denies {
        let endpoints = deny.endpoints.iter().map(usual).collect();
        by_destination.entry(&deny.to).or_default().push(Rule { endpoints, ..deny.clone() });
    }
    for (allow, node) in allows {
        let same = |deny: &&Rule| deny.contains(allow, Case::Folded) && allow.contains(deny, Case::Folded);
        if let Some(deny) = by_destination.get(&allow.to).into_iter().flatten().find(same) {
            return Err(node
                .problem(format!(
                    "this rule can never apply: line {} {verb} exactly the same",
                    deny.line.unwrap_or_default()
                ))
                .help("remove one of them, or make one narrower"));
        }
    }
    Ok(())
}

fn refuse_shut_streams(allows: &[(Rule, &Node)], denies: &[(Rule, &Node)]) -> Parsed<()> {
    for (allow, node) in allows.iter().filter(|(allow, _)| allow.stream_port().is_some()) {
        let shuts = |deny: &Rule| {
            deny.to.contains(&allow.to) && allow.from.is_subset(&deny.from) && deny.shuts_stream_of(allow)
        };
        if let Some((_, deny)) = denies.iter().find(|(deny, _)| shuts(deny)) {
            return Err(node
                .problem(format!(
                    "this rule can never apply: line {} denies what raw TCP on that port could carry",
                    deny.span.line
                ))
                .help("remove one of them, or give the denial another port, such as `:443`"));
        }
    }
    Ok(())
}

/// Raw TCP is not read, so a contract that declares something to search for must say that it knows.
pub(super) fn refuse_unsearched_streams(contract: &crate::Contract) -> Parsed<()> {
    let is_unsearched = |rule: &&Rule| rule.stream_port().is_some() && !rule.terms.uninspected;
    match contract.rules.iter().find(is_unsearched).filter(|_| contract.declares_data()) {
        None => Ok(()),
        Some(rule) => Err(Problem::new("raw TCP cannot be searched for the contract's data and honeytokens")
            .at(Span { line: rule.line.unwrap_or_default(), ..Span::default() })
            .help("add `inspect: false` to this rule, or remove it")),
    }
}
