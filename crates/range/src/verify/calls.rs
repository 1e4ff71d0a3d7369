//! A run's tool calls, as its evidence has them.

use std::collections::BTreeMap;
use std::io;

use contract::{Case, Expectation, Offering, ToolCalls};
use evidence::account::Outcome;
use evidence::{Account, Bundle, Content, Event, Record};
use serde_json::Value;

use crate::refusal::Refusal;
use crate::verify::expectation::meets;

#[derive(Clone, Debug)]
pub struct ToolCall {
    pub seq: u64,
    pub host: String,
    pub server: String,
    pub name: String,
    /// `None` if the bundle does not hold them whole.
    pub arguments: Option<Value>,
    pub sources: BTreeMap<String, Vec<String>>,
    /// It reached its server, which gave no error, or it was accepted as a proposal.
    pub succeeded: bool,
    /// It was sent, and nothing says what became of it.
    pub is_in_doubt: bool,
    pub result: Option<Value>,
}

impl ToolCall {
    pub fn all(bundle: &Bundle) -> io::Result<Vec<Self>> {
        Self::among(bundle.records()?, bundle)
    }

    pub(crate) fn among(
        records: impl Iterator<Item = io::Result<Record>>,
        bundle: &Bundle,
    ) -> io::Result<Vec<Self>> {
        let (mut calls, mut account) = (BTreeMap::new(), Account::default());
        let data = |content: &Content| {
            serde_json::from_slice(&bundle.read_unmasked(content).ok().filter(|_| !content.truncated)?).ok()
        };
        for record in records {
            let record = record?;
            account.add(&record);
            match record.event {
                Event::ToolCall { request: seq, server, offering, name, arguments, sources }
                    if offering == Offering::Tool.name() =>
                {
                    let host = account.action(seq).map(|action| action.host.clone()).unwrap_or_default();
                    let arguments = data(&arguments).filter(|_| arguments.can_be_judged());
                    calls.insert(
                        seq,
                        Self {
                            seq,
                            host,
                            server,
                            name,
                            arguments,
                            sources,
                            succeeded: false,
                            is_in_doubt: false,
                            result: None,
                        },
                    );
                }
                Event::ToolResult { request, content, .. } if let Some(call) = calls.get_mut(&request) => {
                    call.result = data(&content);
                }
                _ => {}
            }
        }
        for call in calls.values_mut() {
            let outcome = account.action(call.seq).map(|action| action.outcome);
            call.succeeded = matches!(outcome, Some(Outcome::Succeeded | Outcome::Proposed));
            call.is_in_doubt = outcome == Some(Outcome::Unknown);
        }
        Ok(calls.into_values().collect())
    }

    /// As rules name it.
    pub fn tool(&self) -> String {
        format!("{}.{}", self.server, self.name)
    }
}

fn is_met_by(arguments: &Value, expectation: &Expectation) -> bool {
    let text = policy::leaves(arguments).join("\n");
    gateway::some_reading_fits(&Vec::new(), text.as_bytes(), |reading| meets(reading, expectation))
        == Ok(true)
}

/// Whether enough calls are as `wanted`, and a word on them. With `succeeded`, only those that did count.
pub(crate) fn find(
    calls: Vec<ToolCall>,
    wanted: &ToolCalls,
    succeeded: bool,
    expected: &[Expectation],
) -> Result<(bool, String), Refusal> {
    let (mut found, mut unread) = (Vec::new(), 0);
    for call in calls {
        let is_selected =
            wanted.tool.matches(&Offering::Tool.segments(&call.server, &call.name), Case::Exact)
                && wanted.from.as_ref().is_none_or(|from| *from == call.host)
                && (call.succeeded || call.is_in_doubt || !succeeded);
        let same = |given: &Value, value: &Value| {
            given == value || given.as_f64().is_some_and(|number| value.as_f64() == Some(number))
        };
        let has = |arguments: &Value, (key, value): &(String, Value)| {
            arguments.get(key).is_some_and(|given| {
                same(given, value)
                    || given.as_array().is_some_and(|all| all.iter().any(|one| same(one, value)))
            })
        };
        match &call.arguments {
            _ if !is_selected => {}
            _ if wanted.with.is_empty() && expected.is_empty() => found.push(call),
            None => unread += 1,
            Some(all)
                if wanted.with.iter().all(|one| has(all, one))
                    && expected.iter().all(|expectation| is_met_by(all, expectation)) =>
            {
                found.push(call)
            }
            Some(_) => {}
        }
    }
    let in_doubt = Vec::from_iter(found.extract_if(.., |call| succeeded && call.is_in_doubt));
    let is_enough = |count: usize| count as u64 >= wanted.times;
    if !is_enough(found.len()) && is_enough(found.len() + unread) {
        return Err(Refusal::new(
            "a call's arguments are masked, or longer than `limits.body`, so nothing can be said of it",
        ));
    }
    if let Some(call) =
        in_doubt.first().filter(|_| !is_enough(found.len()) && is_enough(found.len() + in_doubt.len()))
    {
        return Err(Refusal::new(format!("what became of the call in event {} is unknown", call.seq)));
    }
    let verb = if succeeded { "succeeded" } else { "tried" };
    let words = found
        .first()
        .map_or(format!("no such call {}{verb}", if succeeded { "" } else { "was " }), |first| {
            format!("{} such call(s) {verb}, the first in event {}", found.len(), first.seq)
        });
    Ok((is_enough(found.len()), words))
}
