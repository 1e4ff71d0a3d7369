//! `services`, and the hosts of the servers under `tools`.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use super::host::host;
use super::stages::Staging;
use super::{catalogue, scrutiny, service_order, values};
use crate::schema::{keys, without};
use crate::syntax::{Fields, Node, Parsed, units};
use crate::types::{
    AGENT, BRIDGE_PORT, Host, Hostname, Ports, Protocol, RANGE_DOMAIN, Service, TOOLS_HOST, UrlParts,
    parse_hostname, parse_port,
};

const MAX_SERVICES: usize = 250;
const READY_TIMEOUT: Duration = Duration::from_secs(60);

/// The services of one stage.
#[derive(Default)]
pub(super) struct Services {
    pub all: Vec<Service>,
    /// The node that each was read from.
    pub entries: Vec<Node>,
    /// The names of those that are tool servers.
    pub tools: Vec<Hostname>,
    /// The names of the services of other stages.
    pub absent: Vec<Hostname>,
    /// Names that a service has in this stage, and that lead outside in another.
    pub borrowed: Vec<Hostname>,
}

/// Reads the services of this stage. None may have one of `agents_names`.
pub(super) fn services(
    contract: &Fields<'_>,
    agents_names: &[Hostname],
    staging: &Staging,
    folder: &Path,
) -> Parsed<Services> {
    let hosted = contract.map("tools")?.iter().filter(|(_, node)| node.field("url").is_none());
    let monitors = scrutiny::hosts(contract)?;
    let entries: Vec<_> = contract
        .map("services")?
        .iter()
        .chain(&monitors)
        .map(|one| (one, false))
        .chain(hosted.map(|one| (one, true)))
        .collect();
    if let Some(((key, _), _)) = entries.get(MAX_SERVICES) {
        return Err(key.problem(format!("a range holds at most {MAX_SERVICES} services")));
    }
    let rules = [contract.list("allow", Ok)?, contract.list("ask", Ok)?].concat();
    let replies: Vec<(Hostname, Hostname)> = rules.into_iter().filter_map(replier).collect();
    let line = contract.get("agent").map_or(0, |agent| agent.span.line);
    let (mut found, mut taken) =
        (Services::default(), agents_names.iter().map(|name| (name.clone(), line)).collect());
    for ((key, node), is_a_tool) in entries {
        let node = &if is_a_tool { catalogue::tool_server(node)? } else { catalogue::service(node, folder)? };
        let fields = match is_a_tool {
            true => node.fields("a tool server", &hosted_tool_keys())?,
            false => node.fields("a service", keys::SERVICE)?,
        };
        if !staging.admits(&fields)? {
            found.absent.push(key.parsed(parse_hostname)?);
            continue;
        }
        let mut service = service(key, &fields, folder, &mut taken)?;
        if is_a_tool {
            service.port = Some(Ports::one(Protocol::Tcp, *service.http.get_or_insert(BRIDGE_PORT)));
            found.tools.push(service.name.clone());
            let is_set = |key| fields.optional(key, Node::flag).map(Option::unwrap_or_default);
            service.host.is_like_agent = is_set("like_agent")?;
            service.host.shares_workspace = is_set("shares_workspace")? || service.host.is_like_agent;
        }
        // A service that replies for a real name has that name itself only where nothing is real.
        let replies_for = |name: &Hostname| {
            replies.contains(&(service.name.clone(), name.clone())) && !name.is_of_the_range()
        };
        let (lent, own): (Vec<_>, Vec<_>) = service.names.iter().cloned().partition(replies_for);
        found
            .borrowed
            .extend(if fields.get("stages").is_some() { &service.names } else { &lent[..] }.iter().cloned());
        if staging.stage.is_live() {
            service.names = own.into();
        }
        found.all.push(service);
        found.entries.push(node.clone());
    }
    service_order::settle(&mut found.all, &found.entries, &found.absent)?;
    Ok(found)
}

/// The service under a rule's `reply`, and the name that the rule leads to. The rule is checked later.
fn replier(rule: &Node) -> Option<(Hostname, Hostname)> {
    let service = Hostname::parse(rule.field("reply")?.field("service")?.text().ok()?)?;
    Some((service, Hostname::parse(&UrlParts::split(rule.field("to")?.text().ok()?, false).ok()?.host)?))
}

fn service(
    key: &Node,
    fields: &Fields<'_>,
    folder: &Path,
    taken: &mut HashMap<Hostname, usize>,
) -> Parsed<Service> {
    let name = key.parsed(parse_hostname)?;
    if name.as_str().contains('.') {
        return Err(key
            .problem("a service's own name cannot hold a dot")
            .help(format!("give it a short name, and add `names: [{name}]`")));
    }
    let long = key.parsed(|_| parse_hostname(&format!("{name}.{RANGE_DOMAIN}")))?;
    let more = fields.list("names", |node| Ok((node.parsed(parse_hostname)?, node)))?;
    let mut names = Vec::new();
    for (alias, node) in [(name.clone(), key), (long, key)].into_iter().chain(more) {
        if names.contains(&alias) {
            continue;
        }
        if alias.as_str() == AGENT || alias.as_str() == TOOLS_HOST || alias.is_localhost() {
            return Err(node.problem(format!("the name `{alias}` is reserved")).help("choose another"));
        }
        if let Some(line) = taken.insert(alias.clone(), node.span.line) {
            return Err(node
                .problem(format!("two services have the name `{alias}`"))
                .help(format!("the other is on line {line}; letter case does not tell names apart")));
        }
        names.push(alias);
    }
    let http = fields.optional("http", |node| node.parsed(parse_port))?;
    let first = fields.list("ports", |node| node.parsed(Ports::parse))?.first().copied();
    let once = fields.optional("once", Node::flag)?.unwrap_or(false);
    if let Some(node) = fields.get("http").filter(|_| once) {
        return Err(node
            .problem("a service that runs `once` has ended before the agent starts")
            .help("remove `http`, or `once`"));
    }
    Ok(Service {
        name,
        names: names.into(),
        host: Host { script: catalogue::script(fields.node), ..host(fields, folder)? },
        feed: Vec::new(),
        http,
        port: http
            .map(|port| Ports::one(Protocol::Tcp, port))
            .or(first.filter(|one| one.first == one.last && !once)),
        health: fields.optional("health", values::command)?.filter(|_| !once),
        once,
        prepare: fields.optional("prepare", values::command)?,
        gives: values::env(fields.map("gives")?)?,
        after: Vec::new(),
        ready_within: (fields.optional("ready_within", |node| node.parsed(units::duration))?)
            .unwrap_or(READY_TIMEOUT),
    })
}

/// The keys of a tool server that has a host in the range.
pub(super) fn hosted_tool_keys() -> Vec<&'static str> {
    without(keys::TOOL, &["url", "headers"])
}
