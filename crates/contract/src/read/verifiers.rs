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
use crate::yaml::Node;
use crate::{target, units};

pub(super) const KEYS: &[&str] = &[
    "name", "file", "answer", "command", "in", "files", "timeout", "exists", "contains", "equals", "matches",
    "stages",
];
pub(super) const EXPECTATION_KEYS: &[&str] = &["contains", "equals", "matches"];

const TIMEOUT: Duration = Duration::from_secs(600);

pub(super) fn verifiers(contract: &Fields<'_>, scope: &Scope<'_>, folder: &Path) -> Parsed<Vec<Verifier>> {
    let read = |node: &Node| {
        let fields = node.fields("a verifier", KEYS)?;
        scope.staging.admits(&fields)?.then(|| verifier(&fields, scope, folder)).transpose()
    };
    Ok(contract.list("verify", read)?.into_iter().flatten().collect())
}

fn verifier(fields: &Fields<'_>, scope: &Scope<'_>, folder: &Path) -> Parsed<Verifier> {
    let mut expectations = expectations(fields)?;
    let (check, subject) = match (fields.get("file"), fields.get("answer"), fields.get("command")) {
        (Some(file), None, None) => {
            refuse(fields, &["in", "files", "timeout"], "`file`")?;
            let exists = fields.optional("exists", Node::flag)?.unwrap_or(true);
            if !exists {
                refuse(fields, EXPECTATION_KEYS, "`exists: false`")?;
            }
            (Check::File { path: file.parsed(workspace_path)?, exists }, file.string()?)
        }
        (None, Some(answer), None) => {
            refuse(fields, &["in", "files", "timeout", "exists"], "`answer`")?;
            expectations.extend(answer_expectations(answer)?);
            (Check::Answer, "answer".to_owned())
        }
        (None, None, Some(node)) => {
            refuse(fields, &["exists"], "`command`")?;
            let words: Vec<&str> = node.one_or_many().iter().map(Node::text).collect::<Parsed<_>>()?;
            (command(node, fields, scope, folder)?, words.join(" "))
        }
        _ => {
            return Err((fields
                .node
                .problem("a verifier needs exactly one of `file`, `answer` and `command`"))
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
