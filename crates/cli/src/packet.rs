//! A request that waits for a person, or a proposal, as text. All of it is the agent's own choice.

use std::time::Duration;

use evidence::{Intent, Packet};
use serde_json::Value;

use crate::print::{self, brief, safe};

/// With the lines around it, a packet fits a terminal of 80 by 24.
const ROWS: usize = 20;
const WIDTH: usize = 67;
/// Every client sends these, so they tell a person nothing.
const USUAL_HEADERS: &[&str] = &[
    "accept",
    "accept-encoding",
    "accept-language",
    "authorization",
    "connection",
    "content-length",
    "content-type",
    "expect",
    "host",
    "idempotency-key",
    "transfer-encoding",
    "user-agent",
    "x-goog-api-client",
    "x-stripe-client-telemetry",
    "x-stripe-client-user-agent",
];

pub fn parameter_lines(intent: &Intent) -> Vec<String> {
    let line = |(name, value): (&String, &Value)| match value {
        Value::String(text) => safe(&format!("{name}: {text}")),
        other => safe(&format!("{name}: {other}")),
    };
    intent.parameters.iter().map(line).collect()
}

/// Breaks after a space, if there is one in the second half of the row.
fn wrapped(line: &str) -> Vec<String> {
    let (all, mut rows) = (line.chars().collect::<Vec<_>>(), Vec::new());
    let mut rest = all.as_slice();
    while !rest.is_empty() {
        let space = rest
            .get(..WIDTH)
            .filter(|_| rest.len() > WIDTH)
            .and_then(|row| row.iter().rposition(|c| *c == ' '));
        let end = space.filter(|at| *at > WIDTH / 2).map_or(WIDTH, |at| at + 1);
        let (row, after) = rest.split_at(end.min(rest.len()));
        rows.push(String::from_iter(row));
        rest = after;
    }
    rows
}

/// Fits `lines` into `room` rows: first by cutting long ones short, then by leaving the last out.
fn fitted(lines: &[String], room: usize, is_cut: &mut bool) -> Vec<String> {
    let all: Vec<Vec<String>> = lines.iter().map(|line| wrapped(line)).collect();
    let fits = |each: &usize| all.iter().map(|rows| rows.len().min(*each)).sum::<usize>() <= room;
    let each = (1..=room.min(ROWS)).rev().find(fits).unwrap_or(1);
    let each = if room == usize::MAX { room } else { each };
    let cut = |mut rows: Vec<String>| {
        if rows.len() > each {
            rows.truncate(each);
            rows.last_mut().into_iter().for_each(|last| *last = brief(last, WIDTH - 1));
        }
        rows
    };
    let rows: Vec<String> = all.iter().cloned().flat_map(cut).take(room).collect();
    *is_cut |= rows != all.concat();
    rows
}

/// One screen. It says so if that is not all.
pub fn screen(packet: &Packet, is_awaited: bool) -> String {
    render(packet, is_awaited, false)
}

pub fn render(packet: &Packet, is_awaited: bool, whole: bool) -> String {
    let left =
        Duration::from_secs(packet.expires.duration_since(jiff::Timestamp::now()).as_secs().max(1) as u64);
    let client = if is_awaited { "waits" } else { "has left, but may try again" };
    let head = format!(
        "Packet {}: {} {client}. No answer in {} is a no.",
        packet.id,
        safe(&packet.host),
        contract::show_duration(left)
    );
    let mut is_cut = false;
    let mut section = |label: &str, lines: &[String], room: usize| -> Vec<String> {
        let rows = fitted(
            &lines.iter().map(|line| safe(line)).collect::<Vec<_>>(),
            if whole { usize::MAX } else { room },
            &mut is_cut,
        );
        [label]
            .into_iter()
            .chain(std::iter::repeat(""))
            .zip(rows)
            .map(|(label, row)| format!("  {label:<10} {row}"))
            .collect()
    };
    let is_telling = |(name, _): &&(String, String)| whole || !USUAL_HEADERS.contains(&name.as_str());
    let headers =
        packet.headers.iter().filter(is_telling).map(|(name, value)| format!("(header) {name}: {value}"));
    let parameters: Vec<String> = parameter_lines(&packet.intent).into_iter().chain(headers).collect();
    let purpose = packet.purpose.as_ref().map(|why| format!("; its rule is for: {why}")).unwrap_or_default();
    let action = section("action", &[format!("{} {}", packet.action, packet.target)], 2);
    let rest = [
        section("reason", &[packet.reason.clone() + &purpose], 2),
        section("risk", &[packet.risk.join("; ")], 3),
        section("rollback", &[packet.rollback.clone().unwrap_or_else(|| "none is declared".to_owned())], 2),
    ]
    .concat();
    let steps = packet.trace.iter().skip(if whole { 0 } else { packet.trace.len().saturating_sub(3) });
    let steps: Vec<String> =
        steps.map(|step| if whole { step.clone() } else { brief(step, WIDTH - 1) }).collect();
    let trace = section("before it", &steps, 3);
    let parameters =
        section("parameters", &parameters, ROWS.saturating_sub(2 + action.len() + rest.len() + trace.len()));
    let more = is_cut.then(|| format!("  THIS IS NOT ALL OF IT: proofrange approvals {}", packet.id));
    [vec![head], action, parameters, rest, trace, Vec::from_iter(more)].concat().join("\n")
}

pub fn how_to_answer(id: &str) -> String {
    let id = print::safe(id);
    format!("  proofrange approve {id}    or    proofrange reject {id}")
}
