//! The kinds of value that several sections hold, such as commands, variables and methods.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use regex::bytes::Regex;

use crate::syntax::{Fields, Node, Parsed, Problem, Value};
use crate::types::{Command, Hook, WEBSOCKET};

/// Linux takes no argument or variable of over 128 KiB, counting the byte that ends it.
const LONGEST: usize = (128 << 10) - 1;
const HOOK_TIMEOUT: Duration = Duration::from_secs(60);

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

fn argument(node: &Node) -> Parsed<String> {
    bounded(node, "a word of a command", LONGEST)
}

/// A variable's name and its `=` count too.
fn variable_value(name: &str, node: &Node) -> Parsed<String> {
    bounded(node, &format!("`{name}`"), LONGEST.saturating_sub(name.len() + 1))
}

/// A task, which the agent gets in a variable.
pub(super) fn task(node: &Node) -> Parsed<String> {
    bounded(node, "a `task`", LONGEST - "PROOFRANGE_TASK=".len())
}

fn bounded(node: &Node, what: &str, most: usize) -> Parsed<String> {
    let text = node.string()?;
    if text.len() > most {
        return Err(node
            .problem(format!("this has {} bytes, and {what} can have at most {most}", text.len()))
            .help(
                "Linux passes at most 128 KiB in one argument or variable; put it in a file of the workspace",
            ));
    }
    Ok(text)
}

/// A list of words, or one line for the shell.
pub(super) fn command(node: &Node) -> Parsed<Command> {
    let words: Vec<String> = node.one_or_many().iter().map(argument).collect::<Parsed<_>>()?;
    if words.first().is_none_or(|program| program.trim().is_empty()) {
        return Err(node
            .problem("the command is empty")
            .help("write `[program, argument]`, or a line for sh"));
    }
    Ok(match node.value {
        Value::List(_) => Command::Words(words),
        _ => Command::Shell(words.concat()),
    })
}

/// A command for the operator's own machine, which runs in `folder`.
pub(super) fn hook(node: &Node, folder: &Path) -> Parsed<Hook> {
    Ok(Hook { argv: command(node)?.argv(), folder: folder.to_owned(), timeout: HOOK_TIMEOUT })
}

/// Variables, each with its value.
pub(crate) fn env(entries: &[(Node, Node)]) -> Parsed<BTreeMap<String, String>> {
    entries
        .iter()
        .map(|(key, value)| Ok((variable_name(key)?, variable_value(key.text()?, value)?)))
        .collect()
}

/// The name of a variable.
pub(super) fn variable_name(node: &Node) -> Parsed<String> {
    match node.string()? {
        name if name.is_empty() || name.contains(['=', '$']) => Err(node
            .problem(format!("`{name}` cannot name a variable"))
            .help("write the name alone, with no `=` or `$`")),
        name => Ok(name),
    }
}

/// A rule's `methods`, in capitals. `allow` says whether the rule lets something through.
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

/// The items of a list that would select nothing if it were empty.
pub(super) fn not_empty<'a>(node: &'a Node, key: &str) -> Parsed<&'a [Node]> {
    match node.one_or_many() {
        [] => Err(node
            .problem(format!("`{key}` is empty, so this can never apply"))
            .help(format!("list at least one, or remove `{key}`"))),
        items => Ok(items),
    }
}

/// A regular expression in which `^` and `$` match at each line.
pub(super) fn regex(text: &str) -> Parsed<Regex> {
    crate::types::patterns::by_line(text).map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Problem::new(format!("not a regular expression: {cause}"))
            .help("put `\\` before a special character to match it as plain text")
    })
}

/// Refuses a file of another version, and gives the node that states it.
pub(super) fn version<'a>(fields: &Fields<'a>) -> Parsed<&'a Node> {
    let version = fields.required("version", "1")?;
    match version.text()? {
        "1" | "1.0" => Ok(version),
        other => Err(version
            .problem(format!("unknown contract version `{other}`"))
            .help("this release reads `version: 1`")),
    }
}
