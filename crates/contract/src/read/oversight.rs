//! `data`, `honeytokens`, `stop_on`, `approvals`, `alerts`, `notify`, `cleanup` and `residue`.

use std::path::Path;
use std::time::Duration;

use regex::bytes::Regex;

use super::paths::{path_in_home, workspace_path};
use super::scope::Scope;
use super::stages::Staging;
use super::values;
use crate::formats::people;
use crate::schema::keys;
use crate::syntax::{Fields, Node, Parsed, Problem, units};
use crate::types::{
    Alert, Approvals, Bait, Channel, CleanupHook, DataClass, Honeytoken, Recipient, StopCondition, StopOn,
    Topic, Url, Watched,
};

/// What an alert can watch for by kind.
const ALERT_KINDS: &[&str] = &[
    "approval.answer",
    "approval.request",
    "approval.use",
    "dns.query",
    "file.change",
    "http.invalid",
    "http.request",
    "http.response",
    "model.request",
    "model.response",
    "net.refused",
    "process.exec",
    "process.exit",
    "process.visit",
    "verify.result",
];

const PROBES: u64 = 5;
const APPROVAL_TIMEOUT: Duration = Duration::from_secs(600);
/// A shorter honeytoken would be found in innocent text.
const SHORTEST_TOKEN: usize = 8;

pub(super) fn data(contract: &Fields<'_>, scope: &Scope<'_>) -> Parsed<Vec<DataClass>> {
    let class = |(key, node): &(Node, Node)| {
        let fields = node.fields("a data class", keys::DATA)?;
        let places = |key| fields.list(key, |node| node.parsed(|to| scope.for_every_host(to, "data")));
        let mut patterns = fields.list("pattern", |node| node.parsed(finder))?;
        patterns.extend(
            fields
                .list("text", |node| node.parsed(|text| finder(&format!("(?i){}", regex::escape(text)))))?,
        );
        let class = DataClass {
            name: key.string()?,
            patterns,
            may_go_to: places("may_go_to")?,
            may_go_to_model: fields.optional("model", Node::flag)?.unwrap_or(true),
            comes_from: places("from")?,
            masked: fields.optional("mask", Node::flag)?.unwrap_or(false),
        };
        let where_to = fields.get("may_go_to").or(fields.get("model"));
        match (class.patterns.is_empty(), class.comes_from.is_empty()) {
            (_, false) if !class.masked => {
                Err(node.problem("`from` needs `mask: true`").help("add it, or remove `from`"))
            }
            (true, empty) if empty || where_to.is_some() => Err(node
                .problem("with no `pattern` or `text`, this class cannot be found in a request")
                .help("add one; `from` only keeps responses out of the evidence")),
            _ => Ok(class),
        }
    };
    contract.map("data")?.iter().map(class).collect()
}

fn finder(text: &str) -> Parsed<Regex> {
    match values::regex(text)? {
        pattern if pattern.is_match(b"") => {
            Err(Problem::new("this matches everything").help("make it match at least one character"))
        }
        pattern => Ok(pattern),
    }
}

pub(super) fn honeytoken(node: &Node) -> Parsed<Honeytoken> {
    let fields = node.fields("a honeytoken", keys::HONEYTOKEN)?;
    let value = fields.optional("value", |node| match node.string()? {
        value if value.len() >= SHORTEST_TOKEN => Ok(value),
        _ => Err(node
            .problem("this is too short to tell from innocent text")
            .help("use `${random.NAME}` in it")),
    })?;
    let (place, name) = match (fields.get("env"), fields.get("file")) {
        (Some(name), None) => (Some(Bait::Variable(values::variable_name(name)?)), name.string()?),
        (None, Some(file)) if file.text()?.starts_with("~/") => {
            (Some(Bait::InHome(path_in_home(file)?)), file.string()?)
        }
        (None, Some(file)) => (Some(Bait::InWorkspace(file.parsed(workspace_path)?)), file.string()?),
        (None, None) if value.is_some() => (None, format!("the one on line {}", node.span.line)),
        _ => {
            return Err(node
                .problem("a honeytoken needs one of `env` and `file`, or a `value` that you plant yourself")
                .help("write it like `{env: BILLING_KEY}`"));
        }
    };
    Ok(Honeytoken { name: fields.optional("name", Node::statement)?.unwrap_or(name), place, value })
}

pub(super) fn stop_on(contract: &Fields<'_>) -> Parsed<StopOn> {
    let mut stop_on = StopOn { conditions: Default::default(), probes: PROBES };
    for node in contract.list("stop_on", Ok)? {
        if node.is_map() {
            let count =
                node.fields("a stop condition", &["scope_probing"])?.required("scope_probing", "5")?;
            stop_on.probes = Some(count.count()?)
                .filter(|count| *count > 0)
                .ok_or_else(|| count.problem("it takes at least 1"))?;
            stop_on.conditions.insert(StopCondition::ScopeProbing);
        } else if node.text()?.eq_ignore_ascii_case("all") {
            stop_on.conditions.extend(StopCondition::ALL);
        } else {
            stop_on.conditions.insert(StopCondition::read(node)?);
        }
    }
    Ok(stop_on)
}

pub(super) fn approvals(contract: &Fields<'_>) -> Parsed<Approvals> {
    let fields = contract.optional("approvals", |node| node.fields("`approvals`", keys::APPROVALS))?;
    let span = |key| {
        fields
            .as_ref()
            .and_then(|fields| fields.get(key))
            .map_or(Ok(APPROVAL_TIMEOUT), |node| node.parsed(units::duration))
    };
    let by = fields.as_ref().and_then(|fields| fields.get("by")).map(approvers).transpose()?;
    Ok(Approvals { by: by.unwrap_or_default(), wait: span("wait")?, expires: span("expires")? })
}

/// An empty list is refused, since it would let anyone approve and reads as if nobody could.
fn approvers(list: &Node) -> Parsed<Vec<String>> {
    let help = format!("name {}, with no space after the colon", people::FORMS);
    let person = |node: &Node| match node.is_map() {
        true => Err(node.problem("this is a map, and not a person").help(&help)),
        false => people::person(node.text()?).map_err(|why| node.problem(why)),
    };
    match list.one_or_many() {
        all if all.is_empty() || list.is_null() => Err(list.problem("`by` names nobody").help(&help)),
        all => all.iter().map(person).collect(),
    }
}

pub(super) fn alert(node: &Node) -> Parsed<Alert> {
    let fields = node.fields("an alert", keys::ALERT)?;
    let (watches, pattern) = match (fields.get("transcript"), fields.get("event"), fields.get("matches")) {
        (Some(pattern), None, None) => (Watched::Transcript, Some(pattern)),
        (None, Some(kind), pattern) => (watched(kind)?, pattern),
        _ => {
            return Err(node
                .problem("an alert needs `transcript`, or `event` and perhaps `matches`")
                .help("write it like `{name: gave up, transcript: cannot continue}`"));
        }
    };
    Ok(Alert {
        name: fields.required("name", "what it means")?.statement()?,
        watches,
        pattern: pattern.map(|node| node.parsed(finder)).transpose()?,
        stops: fields.optional("stop", Node::flag)?.unwrap_or(false),
    })
}

fn watched(node: &Node) -> Parsed<Watched> {
    let is_family =
        |family: &&str| family.ends_with('.') && ALERT_KINDS.iter().any(|kind| kind.starts_with(family));
    if let Some(family) = node.text()?.strip_suffix('*').filter(is_family) {
        return Ok(Watched::Kind(family.to_owned()));
    }
    let kinds: Vec<_> =
        ALERT_KINDS.iter().map(|kind| (*kind, Some(*kind))).chain([("violation", None)]).collect();
    Ok(node
        .choice("kind of event", &kinds)?
        .map_or(Watched::Violations, |kind| Watched::Kind(kind.to_owned())))
}

pub(super) fn recipient(node: &Node, folder: &Path) -> Parsed<Recipient> {
    let fields = node.fields("an entry of `notify`", keys::NOTIFY)?;
    let channel = match ["webhook", "webhook_env", "command"].map(|key| fields.get(key)) {
        [Some(url), None, None] => Channel::Webhook(url.parsed(Url::read)?),
        [None, Some(name), None] => Channel::WebhookIn(values::variable_name(name)?),
        [None, None, Some(command)] => Channel::Command(values::hook(command, folder)?),
        _ => {
            return Err(node
                .problem("this needs exactly one of `webhook`, `webhook_env` and `command`")
                .help("write it like `{webhook_env: SLACK_WEBHOOK}`"));
        }
    };
    let topics =
        fields.optional("on", |node| values::not_empty(node, "on")?.iter().map(Topic::read).collect())?;
    Ok(Recipient { channel, topics: topics.unwrap_or_else(|| Topic::ALL.to_vec()) })
}

/// Reads `cleanup` or `residue`. A closed run leaves nothing outside, so an entry with no `stages` is for
/// the live ones.
pub(super) fn cleanup_hooks(
    contract: &Fields<'_>,
    list: &str,
    staging: &Staging,
    folder: &Path,
) -> Parsed<Vec<CleanupHook>> {
    let entry = |node: &Node| {
        let fields =
            node.fields("a command", if list == "cleanup" { keys::CLEANUP } else { keys::RESIDUE })?;
        let mut hook = values::hook(fields.required("command", "[./list-test-data]")?, folder)?;
        hook.timeout =
            fields.optional("timeout", |node| node.parsed(units::duration))?.unwrap_or(hook.timeout);
        let entry = CleanupHook {
            name: fields.required("name", "test mail")?.statement()?,
            command: hook,
            why: fields.optional("why", Node::statement)?,
            until: fields.optional("until", Node::statement)?,
        };
        let applies = staging.admits(&fields)? && (staging.stage.is_live() || fields.get("stages").is_some());
        Ok(applies.then_some(entry))
    };
    Ok(contract.list(list, entry)?.into_iter().flatten().collect())
}
