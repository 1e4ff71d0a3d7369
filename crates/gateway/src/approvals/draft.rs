//! What the bundle holds of a request that waits.

use contract::Scheme;
use evidence::{ApprovalRequest, Event, Intent};
use policy::{Decision, Fields, Request};
use serde_json::{Map, Value};

use super::outgoing;

/// How much of a request's parameters an event holds.
const MAX_PARAMETERS: usize = 256 << 10;

/// A reader of JSON takes 128 levels, and an event has some of its own around its parameters.
const MAX_DEPTH: usize = 100;

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Each name once, with a list for one that repeats. False if some had to be left out.
pub(crate) fn parameters(fields: &Fields) -> (Map<String, Value>, bool) {
    let (mut lists, mut room) = (Map::new(), MAX_PARAMETERS);
    let mut are_too_deep = false;
    for (name, value) in &fields.values {
        let size = name.len() + value.to_string().len();
        let kept = match value {
            _ if depth(value) > MAX_DEPTH => {
                are_too_deep = true;
                "(too deep to show)".into()
            }
            _ if size <= room => value.clone(),
            _ if name.len() >= room => break,
            Value::String(text) => text.chars().take(room / 4).collect::<String>().into(),
            _ => "(too large to show)".into(),
        };
        room = room.saturating_sub(size);
        if let Value::Array(list) = lists.entry(name).or_insert(Value::Array(Vec::new())) {
            list.push(kept);
        }
    }
    let single = |(name, list): (String, Value)| match list {
        Value::Array(mut list) if list.len() == 1 => (name, list.pop().unwrap_or_default()),
        list => (name, list),
    };
    (lists.into_iter().map(single).collect(), room > 0 && !are_too_deep)
}

/// `intent` has the request's parameters.
pub(super) fn draft(host: &str, request: &Request, decision: &Decision, intent: Intent) -> ApprovalRequest {
    let about = decision.about();
    let effects = outgoing::effects(&intent, request.url.query(), request.method_overrides.clone());
    let others = [
        (about.is_outside_write, "it changes a real system".to_owned()),
        (!about.credentials.is_empty(), format!("it uses {}", about.credentials.join(", "))),
        (request.websocket, "it opens a WebSocket, whose messages nobody approves".to_owned()),
        (request.url.is_a_stream(), "it opens a raw connection, whose bytes nobody approves".to_owned()),
        (
            request.url.endpoint.scheme == Scheme::Ssh,
            "it is git over SSH, whose commits nobody approves".to_owned(),
        ),
    ];
    let sources = intent
        .sources
        .iter()
        .filter(|(_, all)| !all.is_empty())
        .map(|(field, all)| format!("`{field}` comes from: {}", all.join(", ")));
    ApprovalRequest {
        id: String::new(),
        host: host.to_owned(),
        action: request.method.clone(),
        target: request.url.to_string(),
        headers: Vec::new(),
        digest: String::new(),
        reason: decision.detail().unwrap_or_default().to_owned(),
        purpose: about.why.clone(),
        risk: effects
            .into_iter()
            .chain(others.into_iter().filter(|(holds, _)| *holds).map(|(_, risk)| risk))
            .chain(sources)
            .collect(),
        trace: Vec::new(),
        message: None,
        rollback: about.rollback.clone(),
        expires: jiff::Timestamp::UNIX_EPOCH,
        approvers: Vec::new(),
        intent,
    }
}

/// A line for the trace, if the event is something that a host or its model did.
pub(crate) fn step(event: &Event) -> Option<String> {
    let line = match event {
        Event::ProcessExec { command, .. } => format!("ran {}", command.join(" ")),
        Event::ModelResponse { text, .. } if !text.trim().is_empty() => {
            format!("the model said: {}", text.trim())
        }
        Event::HttpRequest { ruling, .. } if ruling.decision == evidence::Decision::Ask => return None,
        Event::HttpRequest { .. } | Event::ApprovalUse { .. } => {
            event.decided().map(|(_, action, ruling)| format!("{}: {action}", ruling.reason))?
        }
        _ => return None,
    };
    Some(line.chars().take(200).collect())
}
