//! `allow`, `ask`, `deny` and `surfaces.forbidden`. A rule that can never apply is refused here.

use super::lists::{List, TOOL_SELECTORS, is_for_tools, read_lists};
use super::scope::Scope;
use super::targets::{Target, cover_every_port, names_a_port, stream_port};
use super::{boundary, terms, values};
use crate::schema::without;
use crate::syntax::{Fields, Node, Parsed, Problem};
use crate::types::{Case, Contract, Destination, Effect, Endpoint, Rule, Scheme, Stage};

/// The conditions that mean something only for a tool's arguments.
const TOOL_CONDITIONS: &[&str] = &["grounded", "links", "when", "within"];

/// Reads the rules for HTTP and for raw traffic.
pub(super) fn rules<'n>(contract: &Fields<'n>, scope: &Scope<'_>) -> Parsed<Vec<Rule>> {
    let read =
        |list, index, node: &Node| if is_for_tools(node) { Ok(None) } else { rule(scope, node, list, index) };
    let (allows, mut denies) = read_lists(contract, read)?;
    // A block that is denied stays so outside the range too.
    let beyond = |(rule, node): &(Rule, &'n Node)| match rule.to {
        Destination::Inside { block, .. } => {
            Some((Rule { to: Destination::Block(block.into()), raw: Vec::new(), ..rule.clone() }, *node))
        }
        _ => None,
    };
    let forbidden = boundary::surfaces(contract)?.and_then(|surfaces| surfaces.get("forbidden"));
    for (index, node) in forbidden.map_or(&[][..], boundary::unless_none).iter().enumerate() {
        denies.push((forbidden_surface(scope, node, index, &allows)?, node));
    }
    refuse_shut_streams(&allows, &denies)?;
    let outer: Vec<_> = denies.iter().filter_map(beyond).collect();
    Ok(allows.into_iter().chain(denies).chain(outer).map(|(rule, _)| rule).collect())
}

/// A forbidden surface holds for every host, and unless it names a port, on every port.
fn forbidden_surface(scope: &Scope<'_>, node: &Node, index: usize, allows: &[(Rule, &Node)]) -> Parsed<Rule> {
    let rule = node.parsed(|to| scope.for_every_host(to, &format!("surfaces.forbidden[{index}]")))?;
    let mut rule = Rule { effect: Effect::Forbid, line: Some(node.span.line), ..rule };
    rule.raw = node.parsed(|text| scope.target(text))?.raw;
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

/// Reads one entry of a list. It gives `None` for a rule of other stages.
fn rule(scope: &Scope<'_>, node: &Node, list: List, index: usize) -> Parsed<Option<Rule>> {
    let allow = list != List::Deny;
    let keys = without(list.keys(), &[TOOL_SELECTORS, TOOL_CONDITIONS].concat());
    let fields = node.is_map().then(|| node.fields("a rule", &keys)).transpose()?;
    if !fields.as_ref().map_or(Ok(true), |fields| scope.staging.admits(fields))? {
        return Ok(None);
    }
    let get = |key| fields.as_ref().and_then(|fields| fields.get(key));
    let to_node = fields.as_ref().map_or(Ok(node), |fields| fields.required("to", "docs.example.test"))?;
    let Target { to, has_a_final_dot, mut endpoints, path, mut raw } =
        to_node.parsed(|text| scope.target(text))?;
    if to == Destination::Unlisted && list != List::Ask {
        return Err(to_node.problem("only a rule under `ask` can select every name").help("name the host"));
    }
    settle_stream(node, allow, &mut endpoints)?;
    if !allow {
        cover_every_port(to_node.text()?, &mut endpoints);
    }
    let mut of_requests = ["methods", "access"].iter().chain(terms::KEYS).filter(|key| get(key).is_some());
    if let Some(key) = of_requests.next().or((list == List::Ask).then_some(&"ask")) {
        if scope.selects_no_request(&to, &endpoints) {
            return Err(node
                .problem(format!("`{key}` is for HTTP requests, and this rule selects none"))
                .help("raw traffic can only be allowed or denied; to have it judged as HTTP, give the service `http`"));
        }
        raw.clear();
    }
    if allow && scope.stage == Stage::Closed && to.is_outside() {
        return Err(to_node
            .problem(format!("`{}` is outside the range, and the stage is `closed`", to_node.text()?))
            .help(
                "give its name to a service with `names`, keep the rule to live `stages`, or set `stage: shadow` or `stage: bounded`",
            ));
    }
    Ok(Some(Rule {
        effect: list.effect(node)?,
        label: format!("{}[{index}] {}", list.name(), to_node.text()?.trim()),
        line: Some(node.span.line),
        why: get("why").map(Node::string).transpose()?,
        from: scope.sources_or_agent(get("from"))?,
        to,
        has_a_final_dot,
        endpoints,
        raw,
        path,
        methods: get("methods").map(|node| values::methods(node, allow)).transpose()?,
        terms: fields
            .as_ref()
            .map(|fields| terms::terms(fields, scope, Default::default()))
            .transpose()?
            .unwrap_or_default()
            .into(),
    }))
}

/// Refuses what cannot hold for raw TCP to the outside. A `deny` of such a port is a `deny` of HTTP there too.
fn settle_stream(rule: &Node, allows: bool, endpoints: &mut Vec<Endpoint>) -> Parsed<()> {
    let Some(port) = stream_port(endpoints) else { return Ok(()) };
    let unread = ["methods", "access", "args", "graphql", "else", "effects", "recipients", "amount", "reply"];
    if let Some((key, node)) = unread.iter().find_map(|key| Some((key, rule.field(key)?))) {
        return Err(node.problem(format!("`{key}` is for HTTP requests, and raw TCP is not read")));
    }
    if !allows {
        *endpoints = [Scheme::Http, Scheme::Https].map(|scheme| Endpoint { scheme, port }).into();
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
pub(super) fn refuse_unsearched_streams(contract: &Contract) -> Parsed<()> {
    let is_unsearched = |rule: &&Rule| rule.stream_port().is_some() && !rule.terms.uninspected;
    match contract.rules.iter().find(is_unsearched).filter(|_| contract.declares_data()) {
        None => Ok(()),
        Some(rule) => Err(Problem::new("raw TCP cannot be searched for the contract's data and honeytokens")
            .on_line(rule.line)
            .help("add `inspect: false` to this rule, or remove it")),
    }
}
