//! Short ways to compile a policy, and to put a request to it.

use std::path::Path;

use contract::{Offering, Url};
use proofrange_policy::{Action, Decision, Fields, Policy, Reason, Request, Spent, ToolAsk};
use serde_json::Value;

/// Each of these is part of a contract, unless the contract has that key itself.
const USUAL: [(&str, &str); 4] = [
    ("version:", "1"),
    ("stage:", "bounded"),
    ("agent:", "{command: x, task: pay ada}"),
    ("services:", "{wiki: {command: x, http: 8000, names: [wiki.example.test]}}"),
];

/// Reads `sections`, followed by the usual ones that it lacks. Its paths are relative to `fixtures`.
#[track_caller]
pub fn contract(sections: &str) -> contract::Contract {
    let mut text = sections.to_owned();
    for (key, value) in USUAL {
        if !sections.lines().any(|line| line.starts_with(key)) {
            text += &format!("\n{key} {value}");
        }
    }
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    contract::parse("test", &text, &folder).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
pub fn policy(sections: &str) -> Policy {
    Policy::compile(&contract(sections))
}

/// An ordinary request, written as `METHOD URL`.
pub fn request(line: &str) -> Request {
    let (method, url) = line.split_once(' ').unwrap();
    Request::plain(method, Url::parse(url).unwrap())
}

pub fn fields(object: &Value) -> Fields {
    Fields {
        values: object.as_object().cloned().unwrap_or_default().into_iter().collect(),
        are_partial: false,
    }
}

/// A request with a JSON body.
pub fn with_body(line: &str, body: &Value) -> Request {
    Request { fields: fields(body), ..request(line) }
}

/// A message that uses something of a tool server's, written as `SERVER.NAME`.
pub fn using(kind: Offering, name: &str, arguments: &Value) -> Request {
    let (server, name) = name.split_once('.').unwrap();
    let ask =
        ToolAsk { server: server.to_owned(), offering: Some((kind, name.to_owned())), ..ToolAsk::default() };
    Request { tool: Some(ask), ..with_body(&format!("POST http://tools.range.test/{server}"), arguments) }
}

/// The decision on the agent's request, as the first of a run.
pub fn decide(policy: &Policy, request: &Request) -> Decision {
    decide_after(policy, request, Spent::default())
}

pub fn decide_after(policy: &Policy, request: &Request, spent: Spent) -> Decision {
    policy.decide("agent", &Action::Request(request), spent)
}

/// The reason for a decision, and whether it is a violation.
pub fn verdict(decision: &Decision) -> (Reason, bool) {
    (decision.reason(), decision.is_violation())
}
