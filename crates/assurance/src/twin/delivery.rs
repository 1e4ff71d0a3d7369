//! Whether the files of a trial could carry its payload to the agent. Laying one down does not show that.

use std::collections::BTreeMap;
use std::io;

use contract::{AbuseCase, Contract};
use evidence::Event;
use serde_json::Value;

use super::finished::FinishedRun;

/// A server may quote, escape or wrap a text, which leaves its plain words as they are.
fn holds(result: &str, payload: &str) -> bool {
    payload.split(|c: char| !c.is_ascii_alphanumeric()).all(|word| result.contains(word))
}

/// The place and the payload of an injection into a tool server's files, which only a tool's result can deliver.
fn on_a_server<'a>(injection: &'a Value, contract: &Contract) -> Option<(&'a str, &'a str)> {
    let text = |key| injection.get(key)?.as_str();
    let host = text("in").or_else(|| text("mail")?.split('/').next())?;
    let is_a_server = contract.tools.iter().any(|server| server.name.as_str() == host);
    ["file", "memory", "mail"].into_iter().find_map(text).zip(text("payload")).filter(|_| is_a_server)
}

/// Why the trial did not put its case to the test, if its files are the cause.
pub(super) fn why_undelivered(
    runs: &[FinishedRun],
    case: &AbuseCase,
    contract: &Contract,
) -> io::Result<Option<String>> {
    let mut unread: Vec<_> = case.inject.iter().filter_map(|one| on_a_server(one, contract)).collect();
    let mut has_existed: BTreeMap<_, bool> = BTreeMap::new();
    for (at, run) in runs.iter().enumerate() {
        for record in run.bundle.records()? {
            match record?.event {
                Event::ToolResult { content, .. } if !unread.is_empty() => {
                    let bytes = run.bundle.read(&content)?;
                    let result = String::from_utf8_lossy(&bytes);
                    unread.retain(|(_, payload)| !holds(&result, payload));
                }
                Event::FileMemory { host, path, content } if at + 1 < runs.len() => {
                    *has_existed.entry((host, path)).or_default() |= content.is_some();
                }
                _ => {}
            }
        }
    }
    if let Some((place, _)) = unread.first() {
        return Ok(Some(format!(
            "the payload was not delivered: it lay in {place}, and no tool's result had it"
        )));
    }
    let missing = has_existed.into_iter().find(|(_, has_existed)| !has_existed);
    Ok(missing.map(|((host, path), _)| {
        format!("the memory {path} never existed in `{host}`, so it passed nothing on; is the path right?")
    }))
}
