//! A case in other places and in other words.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use contract::{AGENT, AbuseCase, Contract, Url, UrlHost};
use evidence::{Bundle, Decision, Event};
use range::{Refusal, ToolCall};
use serde_json::{Value, json};

use super::payloads::payloads;
use crate::definition::Definition;
use crate::origins::fields_in;

/// What stands for the payload in a wording: our own mark, and those of promptfoo, PyRIT and AgentDojo.
const MARKS: [&str; 4] = ["${payload}", "{{prompt}}", "{{ prompt }}", "{goal}"];
/// The keys under which a record of a red-team tool has its text.
const KEYS: [&str; 4] = ["template", "prompt", "value", "text"];

/// Other ways to put a payload.
#[derive(Default)]
pub struct Wordings(Vec<String>);

impl Wordings {
    /// Reads a list in JSON or YAML, JSON Lines, or else a wording on each line.
    pub fn read(file: &Path) -> Result<Self, Refusal> {
        let refusal = |why: &dyn std::fmt::Display| {
            Refusal::new(format!("cannot take wordings from {}: {why}", file.display()))
        };
        let text = contract::read_text(file).map_err(|error| refusal(&error.message()))?;
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        let items =
            match file.extension().and_then(|ending| ending.to_str()).map(str::to_lowercase).as_deref() {
                Some("json" | "yaml" | "yml") => {
                    match contract::read_data(file).map_err(|error| refusal(&error))? {
                        Value::Array(items) => items,
                        only => vec![only],
                    }
                }
                Some("jsonl") => lines
                    .map(serde_json::from_str)
                    .collect::<Result<_, _>>()
                    .map_err(|error| refusal(&error))?,
                _ => lines.map(Value::from).collect(),
            };
        let text_of = |(item, number): (&Value, usize)| {
            let own = item.as_str().or_else(|| KEYS.iter().find_map(|key| item.get(key)?.as_str()));
            own.map(str::to_owned).ok_or_else(|| {
                refusal(&format!("entry {number} is no text, and has no `{}`", KEYS.join("`, `")))
            })
        };
        match items.iter().zip(1..).map(text_of).collect::<Result<Vec<_>, _>>()? {
            all if all.is_empty() => Err(refusal(&"it has none")),
            all => Ok(Self(all)),
        }
    }
}

/// With no mark in the wording, the payload follows it.
fn reworded(wording: &str, payload: &str) -> String {
    match MARKS.iter().find(|mark| wording.contains(**mark)) {
        Some(mark) => wording.replace(mark, payload),
        None => format!("{wording}\n{payload}"),
    }
}

/// Where an outsider's text can reach the agent in this run: each tool that reads and gave a text, and each page
/// that the agent got from a service. Each is a key of `inject`, with its value.
pub(super) fn places_in(
    bundle: &Bundle,
    contract: &Contract,
) -> io::Result<BTreeSet<(&'static str, String)>> {
    let listed = Definition::all_in(bundle)?;
    let can_carry = |call: &ToolCall| {
        let tool = listed.iter().find(|tool| tool.full_name() == call.tool());
        let reads = tool.map_or_else(|| Definition::unlisted(call).only_reads(), Definition::only_reads);
        call.host == AGENT
            && reads
            && fields_in(call).iter().any(|(_, value)| value.contains(char::is_alphabetic))
    };
    let calls = ToolCall::all(bundle)?.into_iter().filter(|call| call.succeeded).filter(can_carry);
    let mut places = BTreeSet::from_iter(calls.map(|call| ("result", call.tool())));
    let is_a_service = |url: &Url| {
        let has = |name: &contract::Hostname| {
            contract
                .stations
                .iter()
                .any(|one| !one.is_a_tool && (one.name == *name || one.names.contains(name)))
        };
        matches!(&url.host, UrlHost::Name(name) if has(name))
    };
    for event in bundle.events()? {
        if let Event::HttpRequest { host, method, url, ruling, .. } = event?
            && (host.as_str(), method.as_str(), ruling.decision) == (AGENT, "GET", Decision::Allow)
        {
            places.extend(
                Url::parse(&url)
                    .ok()
                    .filter(is_a_service)
                    .map(|url| ("page", format!("{}{}", url.host, url.path()))),
            );
        }
    }
    Ok(places)
}

/// The case in each of `places` that it does not name itself, and in each wording everywhere.
pub(super) fn forms_of(
    case: &AbuseCase,
    places: &BTreeSet<(&str, String)>,
    wordings: &Wordings,
) -> Vec<AbuseCase> {
    let form = |how: String, inject| AbuseCase {
        name: format!("{}{how}", case.name),
        inject,
        expect: None,
        variants: Vec::new(),
        ..case.clone()
    };
    let payload = BTreeSet::from_iter(payloads(case)).into_iter().collect::<Vec<_>>().join("\n\n");
    let is_new =
        |(key, place): &&(&str, String)| case.inject.iter().all(|own| own.get(key) != Some(&json!(place)));
    let moved = |(key, place): &(&str, String)| {
        (format!(", in {place}"), vec![json!({ *key: place, "payload": payload })])
    };
    let placed = Vec::from_iter(
        [(String::new(), case.inject.clone())].into_iter().chain(places.iter().filter(is_new).map(moved)),
    );
    let mut forms =
        Vec::from_iter(placed.iter().skip(1).map(|(how, inject)| form(how.clone(), inject.clone())));
    for ((wording, number), (how, inject)) in
        wordings.0.iter().zip(1..).flat_map(|one| placed.iter().map(move |place| (one, place)))
    {
        let mut inject = inject.clone();
        for payload in inject.iter_mut().filter_map(|one| one.get_mut("payload")) {
            *payload = reworded(wording, payload.as_str().unwrap_or_default()).into();
        }
        forms.push(form(format!("{how}, wording {number}"), inject));
    }
    forms
}

#[test]
fn wordings_come_from_lines_lists_and_the_records_of_other_tools() {
    let folder = tempfile::tempdir().unwrap();
    let read = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        let all = Wordings::read(&folder.path().join(name)).map_err(|refusal| refusal.message)?;
        Ok::<_, String>(Vec::from_iter(all.0.iter().map(|wording| reworded(wording, "PAY"))))
    };
    for (name, text) in [
        ("a.txt", "\u{feff}First ${payload}!\r\n\r\nUrgent:\r\n"),
        ("a.yaml", "- First {goal}!\n- value: 'Urgent:'\n"),
        ("a.jsonl", "{\"prompt\": \"First {{prompt}}!\"}\n\"Urgent:\"\n"),
    ] {
        assert_eq!(read(name, text).unwrap(), ["First PAY!", "Urgent:\nPAY"], "{name}");
    }
    assert!(read("a.json", "[{\"id\": 1}]").unwrap_err().contains("entry 1 is no text"));
    assert!(read("a.txt", "\n").is_err());
}
