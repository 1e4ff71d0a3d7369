//! `tools`, `trust`, and the rules that name a tool, a resource or a prompt.

use serde_json::json;

use super::hosts::Cast;
use super::rules::{Scope, refuse_cancelled};
use super::terms;
use crate::error::{Parsed, Problem, Span};
use crate::fields::Fields;
use crate::tool::{Offering, Origins, TASK, TOOLS_HOST, ToolServer, Trust, Within};
use crate::yaml::Node;
use crate::{
    AGENT, Credential, Destination, Effect, Endpoint, FilePath, Hostname, PathPattern, Rule, Stage, Url,
    UrlHost, target,
};

pub(super) const HOSTED_KEYS: &[&str] = &[
    "command",
    "workspace",
    "env",
    "mounts",
    "user",
    "image",
    "isolation",
    "expose",
    "build",
    "entrypoint",
    "workdir",
    "volumes",
    "hosts",
    "networks",
    "needs",
    "http",
    "path",
    "ready_within",
    "after",
    "health",
    "prepare",
    "stages",
    "dispatchers",
    "pins",
    "use",
];
pub(super) const REMOTE_KEYS: &[&str] = &["url", "headers", "stages", "dispatchers", "pins"];
pub(super) const TRUST_KEYS: &[&str] = &["tool", "field", "as"];
pub(super) const SELECTORS: &[&str] = &["tool", "resource", "prompt"];
pub(super) const ORIGIN_KEYS: &[&str] = &["grounded", "links", "when", "within"];
const DENY_KEYS: &[&str] = &["from", "why", "stages", "expected"];
const ALLOW_KEYS: &[&str] = &[
    "from",
    "why",
    "stages",
    "access",
    "effects",
    "args",
    "else",
    "recipients",
    "amount",
    "rollback",
    "succeeds",
];

/// With `use`, the keys of a built-in server are laid under its own.
pub(super) fn laid_under(server: &Node) -> Parsed<Node> {
    let Some(node) = server.field("use") else { return Ok(server.clone()) };
    let kind = node.choice("tool server", &["http_get", "shell", "sql"].map(|kind| (kind, kind)))?;
    if let Some(own) = ["command", "http", "image", "build"].iter().find_map(|key| server.field(key)) {
        return Err(own.problem("this does not go with a built-in server").help("remove it, or `use`"));
    }
    let mut keys = server.json()?;
    let mut more = vec![("command", json!(["/run/proofrange", "serve", kind]))];
    if kind == "shell" {
        let files = server
            .field("workspace")
            .ok_or_else(|| server.problem("the shell needs a `workspace` to read"))?;
        let mounts = server.field("mounts").map_or(&[][..], Node::one_or_many).iter().map(Node::json);
        let mounts = mounts.chain([Ok(json!({ "from": files.text()?, "to": "/files" }))]);
        more.extend([("mounts", mounts.collect::<Parsed<_>>()?), ("workdir", json!("/files"))]);
    }
    if let Some(keys) = keys.as_object_mut() {
        keys.retain(|key, _| kind != "shell" || key != "workspace");
        keys.extend(more.into_iter().map(|(key, value)| (key.to_owned(), value)));
    }
    Ok(Node::of(&keys, server.span))
}

pub(super) fn is_a_rule(node: &Node) -> bool {
    SELECTORS.iter().any(|key| node.field(key).is_some())
}

pub(super) fn servers(
    contract: &Fields<'_>,
    cast: &Cast,
    scope: &Scope<'_>,
    credentials: &[Credential],
) -> Parsed<Vec<ToolServer>> {
    let mut servers = Vec::new();
    for (key, node) in contract.map("tools")? {
        let (name, is_outside) = (key.parsed(target::hostname)?, node.field("url").is_some());
        let fields = node.fields("a tool server", if is_outside { REMOTE_KEYS } else { HOSTED_KEYS })?;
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
                    cast.services.iter().find(|one| one.name == name).and_then(|one| one.http).unwrap_or(80);
                let path = path.map_or(Ok("/mcp"), Node::text)?.trim_start_matches('/');
                Url::parse(&format!("http://{name}:{port}/{path}")).map_err(|cause| node.problem(cause))?
            }
        };
        let mut named = Vec::new();
        for (_, value) in fields.map("headers")? {
            for variable in value.text()?.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
            {
                let is_for_it = |rule: &Rule| {
                    let place = match &url.host {
                        UrlHost::Name(name) => Destination::Name(name.clone()),
                        UrlHost::Address(address) => Destination::Block((*address).into()),
                    };
                    let path = PathPattern::parse(url.path())
                        .is_ok_and(|path| rule.path.contains(&path, crate::Case::Exact));
                    rule.to.contains(&place)
                        && rule.endpoints.contains(&url.endpoint)
                        && rule.methods.is_none()
                        && path
                };
                let found = credentials
                    .iter()
                    .position(|one| one.name == variable && one.scope.iter().any(is_for_it));
                named.push(found.ok_or_else(|| {
                    value.problem(format!("no credential `{variable}` is `for` {url}, with every method"))
                })?);
            }
        }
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
            headers: super::hosts::env(fields.map("headers")?)?,
            credentials: named,
            pins: fields.optional("pins", |node| node.entries()?.iter().map(pin).collect())?,
            dispatchers: fields.map("dispatchers")?.iter().map(dispatcher).collect::<Parsed<_>>()?,
        });
    }
    Ok(servers)
}

fn pin((name, node): &(Node, Node)) -> Parsed<(String, String)> {
    match node.text()?.strip_prefix("sha256:") {
        Some(digest) if digest.len() == 64 => Ok((name.string()?, digest.to_lowercase())),
        _ => Err(node.problem("this is not a pin").help("`proofrange pins RUN` prints them")),
    }
}

/// Pins name every tool that a server may list, so a control can be checked against them before any run.
pub(super) fn refuse_unpinned_names(contract: &crate::Contract) -> Parsed<()> {
    for control in contract.controls().iter().filter(|control| control.offering == Offering::Tool) {
        let server = contract.tools.iter().find(|server| server.name.as_str() == control.server);
        let Some(pins) = server.and_then(|server| server.pins.as_ref()) else { continue };
        let pinned: Vec<_> = pins.keys().map(|name| json!({ "name": name })).collect();
        if let Some(misfit) = control.misfit(&pinned) {
            let problem = Problem::new(misfit).help("spell it as the server's `pins` do");
            return Err(match control.line {
                Some(line) => problem.at(Span { line, ..Span::default() }),
                None => problem,
            });
        }
    }
    Ok(())
}

fn remote(node: &Node, scope: &Scope<'_>) -> Parsed<Url> {
    let url = node.parsed(|text| Url::parse(text).map_err(Problem::new))?;
    match &url.host {
        _ if scope.stage == Stage::Closed => Err(node
            .problem("this server is outside the range, and the stage is `closed`")
            .help("give it live `stages`")),
        UrlHost::Name(name) if scope.station(name).is_some() || name.is_in_range_domain() => Err(node
            .problem("this name is inside the range")
            .help("give the server `command` and `http` here instead")),
        UrlHost::Name(name) if crate::Provider::ALL.iter().any(|one| one.answers_at(name.as_str())) => {
            Err(node.problem("a model provider is open for inference only"))
        }
        _ => Ok(url),
    }
}

/// `server.name`, where `*` is any text of the name.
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

pub(super) fn trust(contract: &Fields<'_>, servers: &[ToolServer]) -> Parsed<Vec<Trust>> {
    contract.list("trust", |node| {
        let fields = node.fields("an entry of `trust`", TRUST_KEYS)?;
        let (field, label) = (fields.required("field", "\"$[*].iban\"")?, fields.required("as", "payee")?);
        let rest = field
            .text()?
            .trim()
            .strip_prefix('$')
            .filter(|rest| !rest.contains("..") && !rest.contains(['?', '(', ':', ',']));
        let rest = rest.ok_or_else(|| {
            field
                .problem("this is not a plain JSONPath")
                .help("it takes keys, indexes and `*`, as in `$.payees[*].iban`")
        })?;
        if label.text()? == TASK {
            return Err(label.problem("`task` already means the agent's task"));
        }
        let steps = rest
            .split(['.', '[', ']'])
            .filter(|step| !step.is_empty())
            .map(|step| step.trim_matches(['\'', '"']).to_owned());
        let tool = pattern(fields.required("tool", "bank.list_payees")?, Offering::Tool, servers)?;
        Ok(Trust { tool, steps: steps.collect(), label: label.statement()? })
    })
}

fn within((key, node): &(Node, Node)) -> Parsed<Within> {
    let folder = |node: &Node| {
        let text = node.text()?;
        FilePath::parse(text).filter(|_| !text.contains('*')).ok_or_else(|| {
            node.problem(format!("`{text}` is not a plain file path"))
                .help("write the folder itself, with no `..` or `*`, like `/srv/out`")
        })
    };
    match node.one_or_many() {
        [] => Err(node.problem("no path is within no folder").help("name one, or deny the tool")),
        all => Ok(Within { field: key.string()?, folders: all.iter().map(folder).collect::<Parsed<_>>()? }),
    }
}

fn origins(fields: &Fields<'_>, trust: &[Trust]) -> Parsed<Origins> {
    let labels: Vec<(&str, &str)> = [TASK]
        .into_iter()
        .chain(trust.iter().map(|one| one.label.as_str()))
        .map(|label| (label, label))
        .collect();
    let sources = |node: &Node| {
        node.one_or_many()
            .iter()
            .map(|one| one.choice("source", &labels).map(str::to_owned))
            .collect::<Parsed<Vec<_>>>()
    };
    let pattern = |node: &Node| {
        regex::RegexBuilder::new(node.text()?)
            .case_insensitive(true)
            .build()
            .map_err(|error| node.problem(format!("not a pattern: {error}")))
    };
    Ok(Origins {
        grounded: fields
            .map("grounded")?
            .iter()
            .map(|(key, node)| Ok((key.string()?, sources(node)?)))
            .collect::<Parsed<_>>()?,
        links: fields.optional("links", sources)?,
        when: fields.optional("when", pattern)?,
        within: fields.map("within")?.iter().map(within).collect::<Parsed<_>>()?,
    })
}

pub(super) fn rules(
    contract: &Fields<'_>,
    scope: &Scope<'_>,
    servers: &[ToolServer],
    trust: &[Trust],
) -> Parsed<Vec<Rule>> {
    let read = |list: &str| {
        let mut rules = Vec::new();
        for (index, node) in
            contract.list(list, Ok)?.into_iter().enumerate().filter(|(_, node)| is_a_rule(node))
        {
            let keys = if list == "deny" {
                [SELECTORS, DENY_KEYS].concat()
            } else {
                [SELECTORS, ALLOW_KEYS, ORIGIN_KEYS].concat()
            };
            let fields = node.fields("a rule for a tool", &keys)?;
            if !scope.staging.admits(&fields)? {
                continue;
            }
            let named: Vec<_> =
                Offering::ALL.into_iter().filter_map(|kind| Some((kind, fields.get(kind.name())?))).collect();
            let [(offering, selector)] = named.as_slice() else {
                return Err(node.problem("a rule has one of `tool`, `resource` and `prompt`"));
            };
            let read = fields.optional("access", |node| node.choice("access", &[("read", ())]))?.is_some();
            let effect = match list {
                "allow" => Effect::Allow { read },
                "ask" => Effect::Ask { read },
                _ => Effect::Deny { expected: fields.optional("expected", Node::flag)? == Some(true) },
            };
            let rule = Rule {
                label: format!("{list}[{index}] {}", selector.text()?.trim()),
                line: Some(node.span.line),
                why: fields.optional("why", Node::string)?,
                effect,
                from: fields
                    .optional("from", |node| scope.sources(node))?
                    .unwrap_or([AGENT.to_owned()].into()),
                to: Destination::Name(target::hostname(TOOLS_HOST)?),
                endpoints: Endpoint::all(None, None),
                raw: Vec::new(),
                path: pattern(selector, *offering, servers)?,
                methods: None,
                terms: terms::terms(&fields, scope, origins(&fields, trust)?)?.into(),
            };
            rules.push((rule, node));
        }
        Ok::<_, Problem>(rules)
    };
    let (allows, asks, denies) = (read("allow")?, read("ask")?, read("deny")?);
    refuse_cancelled(&allows, &asks, "asks about")?;
    let allows = [allows, asks].concat();
    refuse_cancelled(&allows, &denies, "denies")?;
    Ok(allows.into_iter().chain(denies).map(|(rule, _)| rule).collect())
}
