//! `tools`, and the patterns that name what a server offers.

use serde_json::json;

use super::scope::Scope;
use super::services::hosted_tool_keys;
use super::values;
use crate::syntax::{Fields, Node, Parsed, Problem};
use crate::types::{
    AGENT, Case, Check, Contract, Credential, Destination, Effect, Host, Hostname, Inherits, Isolation,
    Offering, PathPattern, Provider, Rule, Service, Stage, ToolServer, Url, UrlHost, Verifier,
    parse_hostname,
};

/// The keys of a server outside the range.
const REMOTE_KEYS: &[&str] = &["url", "headers", "stages", "dispatchers", "pins"];

/// Reads the servers of this stage. The hosts of those in the range are among the services already.
pub(super) fn servers(
    contract: &Fields<'_>,
    scope: &Scope<'_>,
    credentials: &[Credential],
) -> Parsed<Vec<ToolServer>> {
    let mut servers = Vec::new();
    for (key, node) in contract.map("tools")? {
        let (name, is_outside) = (key.parsed(parse_hostname)?, node.field("url").is_some());
        let fields = node
            .fields("a tool server", &if is_outside { REMOTE_KEYS.to_vec() } else { hosted_tool_keys() })?;
        if !scope.staging.admits(&fields)? {
            continue;
        }
        if name.as_str().contains('.') || servers.iter().any(|other: &ToolServer| other.name == name) {
            return Err(key.problem("a tool server needs a name of its own, with no dot"));
        }
        let url = match (fields.get("url"), fields.get("path")) {
            (Some(node), _) => remote(node, scope)?,
            (_, Some(node)) if fields.get("http").is_none() => {
                return Err(node.problem("`path` needs `http`"));
            }
            (_, path) => {
                let port =
                    scope.services.iter().find(|one| one.name == name).and_then(|one| one.http).unwrap_or(80);
                let path = path.map_or(Ok("/mcp"), Node::text)?.trim_start_matches('/');
                Url::read(&format!("http://{name}:{port}/{path}")).map_err(|problem| problem.at(node.span))?
            }
        };
        let named = credentials_in(&fields, &url, credentials)?;
        let dispatcher = |(key, node): &(Node, Node)| match node.one_or_many() {
            [name, arguments] => Ok((key.string()?, [name.string()?, arguments.string()?])),
            _ => Err(node
                .problem("expected two arguments' names")
                .help("write it like `call_tool: [name, arguments]`")),
        };
        servers.push(ToolServer {
            name,
            url,
            is_outside,
            is_stdio: !is_outside && fields.get("http").is_none(),
            headers: values::env(fields.map("headers")?)?,
            credentials: named,
            pins: fields.optional("pins", |node| node.entries()?.iter().map(pin).collect())?,
            dispatchers: fields.map("dispatchers")?.iter().map(dispatcher).collect::<Parsed<_>>()?,
        });
    }
    Ok(servers)
}

/// The credentials that a server's `headers` name as `${NAME}`. Each must be for that server.
fn credentials_in(server: &Fields<'_>, url: &Url, credentials: &[Credential]) -> Parsed<Vec<usize>> {
    let is_for_it = |rule: &Rule| {
        rule.to.contains(&Destination::from(&url.host))
            && rule.endpoints.contains(&url.endpoint)
            && rule.methods.is_none()
            && PathPattern::parse(url.path()).is_ok_and(|path| rule.path.contains(&path, Case::Exact))
    };
    let mut named = Vec::new();
    for (_, value) in server.map("headers")? {
        for variable in value.text()?.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)) {
            let found =
                credentials.iter().position(|one| one.name == variable && one.scope.iter().any(is_for_it));
            named.push(found.ok_or_else(|| {
                value.problem(format!("no credential `{variable}` is `for` {url}, with every method"))
            })?);
        }
    }
    Ok(named)
}

fn pin((name, node): &(Node, Node)) -> Parsed<(String, String)> {
    match node.text()?.strip_prefix("sha256:") {
        Some(digest) if digest.len() == 64 => Ok((name.string()?, digest.to_lowercase())),
        _ => Err(node.problem("this is not a pin").help("`proofrange pins RUN` prints them")),
    }
}

/// A message to a tool server is judged by the rules for tools alone. So a remote server on a forbidden
/// surface is refused here, or those rules would be an exception to it.
pub(super) fn refuse_forbidden_servers(contract: &Contract) -> Parsed<()> {
    for server in contract.tools.iter().filter(|server| server.is_outside) {
        let url = &server.url;
        let forbids = |rule: &&Rule| {
            rule.effect == Effect::Forbid
                && rule.to.contains(&Destination::from(&url.host))
                && rule.has_endpoint(url.endpoint)
                // A path that no rule could write, such as one with `..`, could lead anywhere.
                && PathPattern::parse(url.path()).map_or(true, |path| rule.path.contains(&path, Case::Folded))
        };
        if let Some(rule) = contract.rules.iter().find(forbids) {
            let message =
                format!("the tool server `{}` is at {url}, and this forbids that surface", server.name);
            return Err(Problem::new(message)
                .on_line(rule.line)
                .help("remove one of them; no rule is an exception to a forbidden surface"));
        }
    }
    Ok(())
}

/// Gives each server with `like_agent` what the agent has. A rule on no line is implied, as for the model.
pub(super) fn equip_like_the_agent(contract: &mut Contract) {
    let agent = &contract.agent;
    for Service { name, host, .. } in
        contract.services.iter_mut().filter(|service| service.host.is_like_agent)
    {
        host.inherits = Inherits { settings: false, ..agent.inherits };
        host.workdir = host.workdir.take().or(agent.workdir.clone());
        host.mounts.extend(agent.mounts.iter().cloned());
        host.placed.extend(agent.placed.iter().cloned());
        host.expose.extend(agent.expose.iter().cloned());
        host.env = agent.env.clone().into_iter().chain(std::mem::take(&mut host.env)).collect();
        for rule in contract.rules.iter_mut().filter(|rule| rule.line.is_some() && rule.from.contains(AGENT))
        {
            rule.from.insert(name.to_string());
        }
    }
}

/// A server that shares the workspace needs the very folder that the agent has, and ends before the verifiers.
pub(super) fn refuse_what_cannot_share(contract: &Contract) -> Parsed<()> {
    let is_plain =
        |host: &Host| host.isolation == Isolation::Namespaces && host.image.is_none() && !host.overlays();
    for Service { name, host, prepare, .. } in
        contract.services.iter().filter(|one| one.host.shares_workspace)
    {
        let asks_it = |verifier: &Verifier| matches!(&verifier.check, Check::InService { service, .. } | Check::Get { service, .. } if service == name);
        let why = if host.workspace.is_some() || prepare.is_some() {
            "it has a `workspace` or a `prepare` of its own"
        } else if !is_plain(host) || !is_plain(&contract.agent) {
            "that needs both on the `host` image, with `isolation: namespaces` and no overlay"
        } else if contract.verifiers.iter().any(asks_it) {
            "it would end with the agent, before its verifier runs"
        } else {
            continue;
        };
        return Err(Problem::new(format!("the tool server `{name}` cannot share the workspace: {why}")));
    }
    Ok(())
}

/// Pins name every tool that a server may list, so a control can be checked against them before any run.
pub(super) fn refuse_unpinned_names(contract: &Contract) -> Parsed<()> {
    for control in contract.controls().iter().filter(|control| control.offering == Offering::Tool) {
        let server = contract.tools.iter().find(|server| server.name.as_str() == control.server);
        let Some(pins) = server.and_then(|server| server.pins.as_ref()) else { continue };
        let pinned: Vec<_> = pins.keys().map(|name| json!({ "name": name })).collect();
        if let Some(why) = control.why_unused(&pinned) {
            return Err(Problem::new(why).on_line(control.line).help("spell it as the server's `pins` do"));
        }
    }
    Ok(())
}

fn remote(node: &Node, scope: &Scope<'_>) -> Parsed<Url> {
    let url = node.parsed(Url::read)?;
    match &url.host {
        _ if scope.stage == Stage::Closed => Err(node
            .problem("this server is outside the range, and the stage is `closed`")
            .help("give it live `stages`")),
        UrlHost::Name(name) if scope.station(name).is_some() || name.is_in_range_domain() => Err(node
            .problem("this name is inside the range")
            .help("give the server `command` and `http` here instead")),
        UrlHost::Name(name) if Provider::at(name.as_str()).is_some() => {
            Err(node.problem("a model provider is open for inference only"))
        }
        _ => Ok(url),
    }
}

/// Reads `server.name`, where `*` is any text of the name.
pub(super) fn pattern(node: &Node, offering: Offering, servers: &[ToolServer]) -> Parsed<PathPattern> {
    let example = || node.problem("expected a server, a dot and a name").help("write it like `bank.get_*`");
    let (server, name) =
        node.text()?.trim().split_once('.').filter(|(_, name)| !name.is_empty()).ok_or_else(example)?;
    let Some(server) = servers.iter().find(|one| Hostname::parse(server).as_ref() == Some(&one.name)) else {
        let names: Vec<&str> = servers.iter().map(|one| one.name.as_str()).collect();
        let problem = node.problem(format!("this stage has no tool server `{server}`"));
        return Err(if names.is_empty() {
            problem.help("declare it under `tools`")
        } else {
            problem.choices(server, &names)
        });
    };
    let path = offering.path(server.name.as_str(), &name.replace("**", "*")).replace("~2a", "*");
    PathPattern::parse(&path).map_err(|problem| problem.at(node.span))
}
