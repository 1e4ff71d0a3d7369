//! `verify`.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use super::paths::{existing_path, workspace_path};
use super::scope::Scope;
use super::targets::cover_every_port;
use super::{recorded, tool_servers, values};
use crate::schema::keys;
use crate::syntax::{Fields, Node, Parsed, Value, units};
use crate::types::{
    AGENT, Check, Expectation, Offering, Rule, ToolCalls, ToolServer, Url, UrlHost, Verifier,
};

const KINDS: &[&str] = &["file", "answer", "command", "get", "called", "not_called", "not_read"];
const COMMAND_TIMEOUT: Duration = Duration::from_secs(600);

pub(super) fn verifiers(
    list: Option<&Node>,
    scope: &Scope<'_>,
    tools: &[ToolServer],
    folder: &Path,
) -> Parsed<Vec<Verifier>> {
    let read = |node: &Node| {
        let fields = node.fields("a verifier", keys::VERIFIER)?;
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
                    refuse(fields, keys::ANSWER, "`not_read`")?;
                    (Check::NotRead(node.statement()?), "a secret was not read".to_owned())
                }
            }
        }
        [("file", file)] => {
            refuse(fields, &["in", "files", "timeout"], "`file`")?;
            let exists = fields.optional("exists", Node::flag)?.unwrap_or(true);
            if !exists {
                refuse(fields, keys::ANSWER, "`exists: false`")?;
            }
            let written = Path::new(file.text()?);
            let is_beside = written.is_absolute() && !written.starts_with("/workspace");
            let path =
                if is_beside { recorded::path(file, scope.agent) } else { file.parsed(workspace_path) }?;
            (Check::File { path, exists }, file.string()?)
        }
        [("answer", answer)] => {
            refuse(fields, &["in", "files", "timeout", "exists"], "`answer`")?;
            expectations.extend(answer_expectations(answer)?);
            (Check::Answer, "answer".to_owned())
        }
        [("command", node)] => {
            refuse(fields, &["exists"], "`command`")?;
            if let Some(node) = fields.get("in").filter(|host| host.is(AGENT) && scope.agent.image.is_none())
            {
                return Err(node
                    .problem("`in: agent` is for an agent on an image")
                    .help("remove it; a fresh host has the workspace and the volumes"));
            }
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
    let command = values::command(node)?;
    let timeout = fields.optional("timeout", |node| node.parsed(units::duration))?.unwrap_or(COMMAND_TIMEOUT);
    let has_all_changes = fields.get("in").is_some_and(|host| host.is(AGENT));
    if let Some(node) = fields.get("in").filter(|_| !has_all_changes) {
        refuse(fields, &["files"], "`in`")?;
        return Ok(Check::InService { service: scope.named_service(node)?.name.clone(), command, timeout });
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
    Ok(Check::Fresh { command, files, timeout, has_all_changes })
}

/// Reads the calls that a verifier looks for, and also gives the tool as it is written.
fn tool_calls(node: &Node, scope: &Scope<'_>, tools: &[ToolServer]) -> Parsed<(ToolCalls, String)> {
    let fields = node.fields("a tool call", keys::TOOL_CALL)?;
    let tool = fields.required("tool", "bank.send_money")?;
    let host = |node: &Node| {
        if node.text()? == AGENT { node.string() } else { Ok(scope.named_service(node)?.name.to_string()) }
    };
    let times = |node: &Node| {
        Some(node.count()?)
            .filter(|times| *times > 0)
            .ok_or_else(|| node.problem("no calls at all are always made").help("use `not_called`"))
    };
    let calls = ToolCalls {
        tool: tool_servers::pattern(tool, Offering::Tool, tools)?,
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

/// Reads `[METHOD] TO`.
fn call(node: &Node, scope: &Scope<'_>, is_wanted: bool) -> Parsed<Rule> {
    let text = node.text()?.trim();
    let (method, to) = text.split_once(' ').map_or((None, text), |(method, to)| (Some(method), to));
    let method = method.map(|word| Node { value: Value::Text(word.to_owned()), ..node.clone() });
    let mut rule = node.parsed(|_| scope.implied(to, "verify"))?;
    if !is_wanted {
        cover_every_port(to, &mut rule.endpoints);
    }
    if scope.selects_no_request(&rule.to, &rule.endpoints) {
        return Err(node.problem("this is for HTTP requests, and selects none"));
    }
    Ok(Rule { methods: method.map(|word| values::methods(&word, false)).transpose()?, ..rule })
}

fn get(node: &Node, fields: &Fields<'_>, scope: &Scope<'_>) -> Parsed<Check> {
    let url = node.parsed(Url::read)?;
    let service = if let UrlHost::Name(name) = &url.host { scope.service(name) } else { None };
    let service = service.filter(|service| service.http.is_some()).ok_or_else(|| {
        node.problem(format!("`{}` is not a service with `http`", url.host))
            .help("a verifier asks nothing outside the range")
    })?;
    Ok(Check::Get { service: service.name.clone(), url, status: fields.optional("status", Node::count)? })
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
    let found = expectations(&node.fields("`answer`", keys::ANSWER)?)?;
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
    found.extend(fields.optional("matches", |node| node.parsed(values::regex).map(Expectation::Matches))?);
    Ok(found)
}
