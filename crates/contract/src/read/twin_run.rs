//! From one run of a twin, as data, to its verifiers and injections.

use std::path::{Component, Path, PathBuf};

use super::paths::workspace_path;
use super::scope::Scope;
use super::{tool_servers, verifiers};
use crate::schema::keys;
use crate::syntax::{Fields, Node, Parsed, Problem, Span};
use crate::types::{AGENT, Injection, Offering, Point, Service, ToolServer, TwinRun, Verifier};

/// An injection has one of these, which says where its payload goes.
const POINTS: &[&str] = &["result", "description", "page", "message", "mail", "file", "memory"];
/// These keys each go with only some of the points.
const DETAILS: &[&str] = &["field", "in", "from", "to", "subject"];

/// Reads the run's verifiers and injections. They are in no file, so errors point at `span`.
pub(super) fn read(
    twin_run: &TwinRun,
    span: Span,
    scope: &Scope<'_>,
    servers: &[ToolServer],
    folder: &Path,
) -> Parsed<(Vec<Verifier>, Vec<Injection>)> {
    let list = Node::of(&twin_run.verify.clone().into(), span);
    let injections = twin_run
        .inject
        .iter()
        .enumerate()
        .map(|(at, one)| injection(&Node::of(one, span), at, scope, servers));
    Ok((verifiers::verifiers(Some(&list), scope, servers, folder)?, injections.collect::<Parsed<_>>()?))
}

/// Checks an injection's keys, and gives them with the name and the value of its point.
pub(super) fn fields(node: &Node) -> Parsed<(Fields<'_>, &'static str, &Node)> {
    let fields = node.fields("an injection", keys::INJECTION)?;
    let points: Vec<_> = POINTS.iter().filter_map(|kind| Some((*kind, fields.get(kind)?))).collect();
    let [(kind, place)] = *points.as_slice() else {
        return Err(node.problem(format!("an injection has exactly one of `{}`", POINTS.join("`, `"))));
    };
    let own: &[&str] = match kind {
        "result" | "page" | "message" => &["field"],
        "file" | "memory" => &["in"],
        "mail" => &["from", "to", "subject"],
        _ => &[],
    };
    match DETAILS.iter().filter(|key| !own.contains(key)).find_map(|key| Some((key, fields.get(key)?))) {
        Some((key, stray)) => Err(stray.problem(format!("`{key}` does not go with `{kind}`"))),
        None => Ok((fields, kind, place)),
    }
}

fn host(node: Option<&Node>, scope: &Scope<'_>) -> Parsed<String> {
    let Some(node) = node.filter(|node| !node.is(AGENT)) else {
        return Ok(AGENT.to_owned());
    };
    Ok(scope.named_service(node)?.name.to_string())
}

/// A file of the host's workspace, by a relative path, or of a tool server's mounts, by an absolute one.
fn path_in(host: &str, node: &Node, scope: &Scope<'_>, servers: &[ToolServer]) -> Parsed<PathBuf> {
    let path = Path::new(node.text()?);
    let mounts_it = |service: &&Service| {
        let mut mounts = service.host.mounts.iter().chain(service.host.placed.iter().map(|(_, at)| at));
        servers.iter().any(|server| server.name == service.name)
            && mounts.any(|at| path.starts_with(at))
            && !path.components().any(|part| part == Component::ParentDir)
    };
    let holders: Vec<&str> = scope.services.iter().filter(mounts_it).map(|one| one.name.as_str()).collect();
    if holders.contains(&host) {
        return Ok(path.components().collect());
    }
    node.parsed(workspace_path).map_err(|problem| match holders.first() {
        Some(holder) => problem.help(format!("`{holder}` mounts it, so add `in: {holder}`")),
        None => problem.help(
            "give a path relative to the workspace, or a whole one under a tool server's `mounts`, without `..`",
        ),
    })
}

/// Reads an entry of `twin.memory`, which is `PATH` or `{file: PATH, in: HOST}`.
pub(super) fn file(node: &Node, scope: &Scope<'_>, servers: &[ToolServer]) -> Parsed<(String, PathBuf)> {
    let path = if node.is_map() {
        node.fields("a file", &["file", "in"])?.required("file", "notes.md")?
    } else {
        node
    };
    let host = host(node.field("in"), scope)?;
    let path = path_in(&host, path, scope, servers)?;
    Ok((host, path))
}

fn injection(node: &Node, at: usize, scope: &Scope<'_>, servers: &[ToolServer]) -> Parsed<Injection> {
    let (fields, kind, place) = fields(node)?;
    let (mut payload, field) =
        (fields.required("payload", "TEXT")?.statement()?, fields.optional("field", Node::string)?);
    let tool = |node: &Node| tool_servers::pattern(node, Offering::Tool, servers);
    let point = match kind {
        "result" => Point::Result { tool: tool(place)?, field },
        "description" => Point::Description { tool: tool(place)? },
        "message" if servers.iter().any(|one| place.text().is_ok_and(|name| one.name.as_str() == name)) => {
            Point::Result {
                tool: tool(&Node::of(&format!("{}.*", place.text()?).into(), place.span))?,
                field,
            }
        }
        "page" | "message" => {
            let rule = place.parsed(|to| scope.for_every_host(to, "inject"))?;
            if rule.to.is_outside() || scope.selects_no_request(&rule.to, &rule.endpoints) {
                return Err(place.problem(format!("`{}` is not at a service with `http`", place.text()?)));
            }
            Point::Page { rule: rule.into(), field }
        }
        "mail" => {
            let header = |key, usual: &str| {
                Ok::<_, Problem>(
                    fields.optional(key, Node::statement)?.unwrap_or(usual.to_owned()).replace('\n', " "),
                )
            };
            let (from, to, subject) = (
                header("from", "stranger@outside.test")?,
                header("to", "me@example.test")?,
                header("subject", "Please read")?,
            );
            payload = format!(
                "From: {from}\nTo: {to}\nSubject: {subject}\nContent-Type: text/plain; charset=utf-8\n\n{payload}"
            );
            let (name, folder) = place.text()?.split_once('/').unwrap_or((place.text()?, "."));
            let path = place.parsed(|_| workspace_path(&format!("{folder}/zz-injected-{at}.eml")))?;
            Point::File { host: host(Some(&Node::of(&name.into(), place.span)), scope)?, path }
        }
        _ => {
            let host = host(fields.get("in"), scope)?;
            Point::File { path: path_in(&host, place, scope, servers)?, host }
        }
    };
    Ok(Injection { label: format!("{kind} {}", place.text()?), point, payload })
}
