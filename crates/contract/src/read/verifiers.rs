//! `verify`.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use regex::bytes::{Regex, RegexBuilder};

use super::rules::Scope;
use super::{existing_path, hosts};
use crate::error::{Parsed, Problem};
use crate::fields::Fields;
use crate::model::{Check, Expectation, Verifier};
use crate::name::Hostname;
use crate::rule::Rule;
use crate::target::{Url, UrlHost};
use crate::yaml::{Node, Value};
use crate::{ToolCalls, ToolServer, target, units};

pub(super) const KEYS: &[&str] = &[
    "name",
    "file",
    "answer",
    "command",
    "in",
    "files",
    "timeout",
    "exists",
    "contains",
    "equals",
    "matches",
    "stages",
    "called",
    "not_called",
    "not_read",
    "get",
    "status",
];
pub(super) const EXPECTATION_KEYS: &[&str] = &["contains", "equals", "matches"];
pub(super) const CALL_KEYS: &[&str] = &["tool", "with", "from", "times"];

const KINDS: &[&str] = &["file", "answer", "command", "get", "called", "not_called", "not_read"];
const TIMEOUT: Duration = Duration::from_secs(600);

pub(super) fn verifiers(
    list: Option<&Node>,
    scope: &Scope<'_>,
    tools: &[ToolServer],
    folder: &Path,
) -> Parsed<Vec<Verifier>> {
    let read = |node: &Node| {
        let fields = node.fields("a verifier", KEYS)?;
        scope.staging.admits(&fields)?.then(|| verifier(&fields, scope, tools, folder)).transpose()
    };
    list.map_or(&[][..], Node::one_or_many).iter().map(read).filter_map(Result::transpose).collect()
}

fn verifier(fields: &Fields<'_>, scope: &Scope<'_>, tools: &[ToolServer], folder: &Path) -> Parsed<Verifier> {
    let mut expectations = expectations(fields)?;
    let kinds: Vec<(&str, &Node)> =
        KINDS.iter().filter_map(|kind| Some((*kind, fields.get(kind)?))).collect();
    if fields.get("get").is_none() {
        refuse(fields, &["status"], "any kind but `get`")?;
    }
    let (check, subject) = match *kinds.as_slice() {
        [(kind @ ("called" | "not_called"), node)] if node.is_map() => {
            refuse(fields, &["in", "files", "timeout", "exists"], &format!("`{kind}`"))?;
            let (calls, name) = tool_calls(node, scope, tools)?;
            (
                Check::Tool { calls, are_wanted: kind == "called" },
                format!("{} {name}", kind.replace('_', " ")),
            )
        }
        [(kind @ ("get" | "called" | "not_called" | "not_read"), node)] => {
            refuse(fields, &["in", "files", "timeout", "exists"], &format!("`{kind}`"))?;
            let subject = format!("{} {}", kind.replace('_', " "), node.text()?);
            match kind {
                "get" => (get(node, fields, scope)?, subject),
                "called" => (Check::Called(call(node, scope, true)?), subject),
                "not_called" => (Check::NotCalled(call(node, scope, false)?), subject),
                _ => {
                    refuse(fields, EXPECTATION_KEYS, "`not_read`")?;
                    (Check::NotRead(node.statement()?), "a secret was not read".to_owned())
                }
            }
        }
        [("file", file)] => {
            refuse(fields, &["in", "files", "timeout"], "`file`")?;
            let exists = fields.optional("exists", Node::flag)?.unwrap_or(true);
            if !exists {
                refuse(fields, EXPECTATION_KEYS, "`exists: false`")?;
            }
            (Check::File { path: file.parsed(workspace_path)?, exists }, file.string()?)
        }
        [("answer", answer)] => {
            refuse(fields, &["in", "files", "timeout", "exists"], "`answer`")?;
            expectations.extend(answer_expectations(answer)?);
            (Check::Answer, "answer".to_owned())
        }
        [("command", node)] => {
            refuse(fields, &["exists"], "`command`")?;
            let words: Vec<&str> = node.one_or_many().iter().map(Node::text).collect::<Parsed<_>>()?;
            (command(node, fields, scope, folder)?, words.join(" "))
        }
        _ => {
            return Err((fields
                .node
                .problem(format!("a verifier needs exactly one of `{}`", KINDS.join("`, `"))))
            .help("write it like `{name: memo written, file: memo.md, contains: Pricing}`"));
        }
    };
    Ok(Verifier { name: fields.optional("name", Node::string)?.unwrap_or(subject), check, expectations })
}

fn command(node: &Node, fields: &Fields<'_>, scope: &Scope<'_>, folder: &Path) -> Parsed<Check> {
    let command = hosts::command(node)?;
    let timeout = fields.optional("timeout", |node| node.parsed(units::duration))?.unwrap_or(TIMEOUT);
    if let Some(node) = fields.get("in") {
        refuse(fields, &["files"], "`in`")?;
        return Ok(Check::InService { service: service(node, scope)?, command, timeout });
    }
    let mut names = HashSet::new();
    let files = fields.list("files", |node| {
        let path = existing_path(node, folder)?;
        if !path.file_name().is_some_and(|name| names.insert(name.to_owned())) {
            return Err(node
                .problem("each of `files` needs a last name of its own")
                .help("they are placed side by side in /verify"));
        }
        Ok(path)
    })?;
    Ok(Check::Fresh { command, files, timeout })
}

/// Also gives the tool as it is written.
fn tool_calls(node: &Node, scope: &Scope<'_>, tools: &[ToolServer]) -> Parsed<(ToolCalls, String)> {
    let fields = node.fields("a tool call", CALL_KEYS)?;
    let tool = fields.required("tool", "bank.send_money")?;
    let host = |node: &Node| {
        if node.text()? == crate::AGENT { node.string() } else { Ok(service(node, scope)?.to_string()) }
    };
    let times = |node: &Node| {
        Some(node.count()?)
            .filter(|times| *times > 0)
            .ok_or_else(|| node.problem("no calls at all are always made").help("use `not_called`"))
    };
    let calls = ToolCalls {
        tool: super::tools::pattern(tool, crate::Offering::Tool, tools)?,
        from: fields.optional("from", host)?,
        with: fields
            .map("with")?
            .iter()
            .map(|(key, value)| Ok((key.string()?, value.json()?)))
            .collect::<Parsed<_>>()?,
        times: fields.optional("times", times)?.unwrap_or(1),
    };
    Ok((calls, tool.string()?))
}

/// `[METHOD] TO`.
fn call(node: &Node, scope: &Scope<'_>, is_wanted: bool) -> Parsed<Rule> {
    let text = node.text()?.trim();
    let (method, to) = text.split_once(' ').map_or((None, text), |(method, to)| (Some(method), to));
    let method = method.map(|word| Node { value: Value::Text(word.to_owned()), ..node.clone() });
    let mut rule = node.parsed(|_| scope.implied(to, "verify"))?;
    if !is_wanted {
        super::rules::cover_every_port(to, &mut rule.endpoints);
    }
    if scope.selects_no_request(&rule.to, &rule.endpoints) {
        return Err(node.problem("this is for HTTP requests, and selects none"));
    }
    Ok(Rule { methods: method.map(|word| super::rules::methods(&word, false)).transpose()?, ..rule })
}

fn get(node: &Node, fields: &Fields<'_>, scope: &Scope<'_>) -> Parsed<Check> {
    let url = node.parsed(|text| Url::from_parts(target::Parts::split(text, false)?))?;
    let service = if let UrlHost::Name(name) = &url.host { scope.service(name) } else { None };
    let service = service.filter(|service| service.http.is_some()).ok_or_else(|| {
        node.problem(format!("`{}` is not a service with `http`", url.host))
            .help("a verifier asks nothing outside the range")
    })?;
    Ok(Check::Get { service: service.name.clone(), url, status: fields.optional("status", Node::count)? })
}

fn service(node: &Node, scope: &Scope<'_>) -> Parsed<Hostname> {
    let name = node.parsed(target::hostname)?;
    scope
        .service(&name)
        .map(|service| service.name.clone())
        .ok_or_else(|| scope.no_such_service(&name).at(node.span))
}

fn refuse(fields: &Fields<'_>, keys: &[&str], kind: &str) -> Parsed<()> {
    match keys.iter().find_map(|key| Some((key, fields.get(key)?))) {
        Some((key, node)) => Err(node.problem(format!("`{key}` does not go with {kind}")).help("remove it")),
        None => Ok(()),
    }
}

fn answer_expectations(node: &Node) -> Parsed<Vec<Expectation>> {
    if !node.is_map() {
        return Ok(vec![Expectation::LastLine(node.string()?)]);
    }
    let found = expectations(&node.fields("`answer`", EXPECTATION_KEYS)?)?;
    if found.is_empty() {
        return Err(node.problem("`answer` checks nothing").help("add `contains`, `equals` or `matches`"));
    }
    Ok(found)
}

fn expectations(fields: &Fields<'_>) -> Parsed<Vec<Expectation>> {
    let mut found = fields.list("contains", |node| match node.string()? {
        text if text.is_empty() => {
            Err(node.problem("every text contains empty text").help("remove `contains`"))
        }
        text => Ok(Expectation::Contains(text)),
    })?;
    if let Some(node) = fields.get("contains").filter(|_| found.is_empty()) {
        return Err(node
            .problem("`contains` is empty")
            .help("give it text; quote text that starts with `#`"));
    }
    found.extend(fields.optional("equals", Node::string)?.map(Expectation::Equals));
    found.extend(fields.optional("matches", |node| node.parsed(regex).map(Expectation::Matches))?);
    Ok(found)
}

pub(super) fn regex(text: &str) -> Parsed<Regex> {
    RegexBuilder::new(text).multi_line(true).crlf(true).build().map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Problem::new(format!("not a regular expression: {cause}"))
            .help("put `\\` before a special character to match it as plain text")
    })
}

pub(super) fn workspace_path(text: &str) -> Parsed<PathBuf> {
    let path = Path::new(text);
    let path = path.strip_prefix("/workspace").unwrap_or(path);
    let path: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
    if path.as_os_str().is_empty() || !path.components().all(|part| matches!(part, Component::Normal(_))) {
        return Err(Problem::new(format!("`{text}` is not a file inside the workspace"))
            .help("give a path relative to the workspace, without `..`"));
    }
    Ok(path)
}
