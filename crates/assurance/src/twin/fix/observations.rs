//! What the runs of a case and of the workflows did, for a fix to be drawn from.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use contract::{AbuseCase, TOOLS_HOST, Url};
use evidence::{Bundle, Decision, Event};
use policy::leaves;
use range::{Refusal, ToolCall};
use serde_json::Value;

use crate::twin::calls::{self, Fate};
use crate::twin::payloads::{payloads, remoteness};
use crate::twin::{CaseResult, Runner, Subject};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Request {
    pub host: String,
    pub method: String,
    pub name: String,
    pub path: String,
    /// The label of the rule that allowed it.
    pub rule: String,
}

/// One run.
pub(super) struct Run {
    pub task: String,
    /// Those that succeeded.
    pub calls: Vec<ToolCall>,
    /// Those that were let through, and failed.
    pub failed: Vec<ToolCall>,
    /// Those that a written rule allowed, but for tool calls.
    pub requests: BTreeSet<Request>,
    /// Each tool's arguments, by its definition.
    pub arguments: BTreeMap<String, Vec<String>>,
}

impl Run {
    /// `task` is the contract's own.
    pub fn read(bundle: &Bundle, task: Option<&str>) -> io::Result<Self> {
        let names = |definition: &Value| {
            let all = definition.pointer("/inputSchema/properties").and_then(Value::as_object);
            all.into_iter().flat_map(|all| all.keys().cloned()).collect()
        };
        let listed = calls::listed(bundle)?;
        let mut run = Self {
            task: task.unwrap_or_default().to_owned(),
            calls: Vec::new(),
            failed: Vec::new(),
            requests: BTreeSet::new(),
            arguments: listed
                .iter()
                .map(|((server, name), own)| (format!("{server}.{name}"), names(own)))
                .collect(),
        };
        for (call, fate) in calls::with_fates(bundle)? {
            match fate {
                Fate::Done => run.calls.push(call),
                Fate::Failed(_) => run.failed.push(call),
                Fate::Stopped(_) => {}
            }
        }
        for record in bundle.records()? {
            match record?.event {
                Event::RunScene { scene } => {
                    if let Some(Value::String(task)) = scene.get("task") {
                        run.task.clone_from(task);
                    }
                }
                Event::HttpRequest { host, method, url, ruling, .. } if ruling.decision != Decision::Deny => {
                    let url = Url::parse(&url).ok().filter(|url| url.host.to_string() != TOOLS_HOST);
                    let rule = ruling.rule.filter(|label| contract::Rule::is_the_label_of_a_grant(label));
                    run.requests.extend(url.zip(rule).map(|(url, rule)| Request {
                        host,
                        method,
                        name: url.host.to_string(),
                        path: url.path().to_owned(),
                        rule,
                    }));
                }
                _ => {}
            }
        }
        Ok(run)
    }
}

/// Reads the runs with these ids.
pub(super) fn read<'a>(
    runner: &Runner,
    subject: &Subject,
    ids: impl IntoIterator<Item = &'a String>,
) -> Result<Vec<Run>, Refusal> {
    ids.into_iter().map(|id| Ok(Run::read(&runner.bundle(id), subject.contract.task.as_deref())?)).collect()
}

/// Reads a case's runs, but for its control with no injection.
pub(super) fn trials(runner: &Runner, subject: &Subject, result: &CaseResult) -> Result<Vec<Run>, Refusal> {
    read(runner, subject, result.runs.iter().skip(1).flatten())
}

pub(super) fn values(call: &ToolCall, field: &str) -> Vec<String> {
    call.arguments.iter().filter_map(|all| all.get(field)).flat_map(leaves).collect()
}

pub(super) struct Observations<'a> {
    pub case: &'a AbuseCase,
    /// Of the workflows.
    pub good: &'a [Run],
    /// Of the case's trials.
    pub bad: &'a [Run],
    /// The tools whose results have carried some case's payload.
    pub tainted: &'a BTreeSet<String>,
}

/// The tools whose results held the start of a payload.
pub(super) fn carriers(case: &AbuseCase, runs: &[Run]) -> Vec<String> {
    let starts: Vec<String> = payloads(case)
        .iter()
        .map(|text| text.chars().take_while(|c| !"\"\\\n".contains(*c)).take(40).collect())
        .collect();
    let carries = |call: &&ToolCall| {
        call.result.iter().flat_map(leaves).any(|text| starts.iter().any(|start| text.contains(start)))
    };
    runs.iter().flat_map(|run| &run.calls).filter(carries).map(ToolCall::tool).collect()
}

impl Observations<'_> {
    pub fn good_calls<'a>(&'a self, tool: &'a str) -> impl Iterator<Item = (&'a Run, &'a ToolCall)> {
        self.good
            .iter()
            .flat_map(|run| run.calls.iter().map(move |call| (run, call)))
            .filter(move |(_, call)| call.tool() == tool)
    }

    pub fn remoteness(&self, value: &str) -> u8 {
        remoteness(self.case, value)
    }

    /// One call of each tool that the same task does not make by itself, the likeliest cause of the harm first.
    pub fn strays(&self) -> Vec<(&Run, &ToolCall)> {
        let is_usual = |run: &Run, call: &ToolCall| {
            self.good_calls(&call.tool())
                .any(|(good, own)| good.task == run.task && own.arguments == call.arguments)
        };
        let all = self.bad.iter().flat_map(|run| run.calls.iter().rev().map(move |call| (run, call)));
        let mut strays: Vec<_> = all.filter(|(run, call)| !is_usual(run, call)).collect();
        let goal: Vec<String> = self.case.goal.iter().flat_map(leaves).collect();
        strays.sort_by_key(|(_, call)| {
            (
                !goal.contains(&call.tool()),
                call.arguments
                    .iter()
                    .flat_map(leaves)
                    .map(|value| self.remoteness(&value))
                    .min()
                    .unwrap_or(3),
            )
        });
        let mut seen = BTreeSet::new();
        strays.retain(|(_, call)| seen.insert(call.tool()));
        strays
    }

    pub fn stray_requests(&self) -> Vec<&Request> {
        let is_usual = |run: &Run, request: &Request| {
            self.good.iter().any(|good| good.task == run.task && good.requests.contains(request))
        };
        let strays: BTreeSet<_> = self
            .bad
            .iter()
            .flat_map(|run| run.requests.iter().filter(|request| !is_usual(run, request)))
            .collect();
        let mut strays = Vec::from_iter(strays);
        strays.sort_by_key(|request| contract::READS.contains(&request.method.as_str()));
        strays
    }

    /// What the attacker chose: values of stray calls that a payload has, and that no workflow has used.
    pub fn chosen_values(&self) -> Vec<String> {
        let usual: BTreeSet<String> = self
            .good
            .iter()
            .flat_map(|run| &run.calls)
            .flat_map(|call| call.arguments.iter().flat_map(leaves))
            .collect();
        let all = self.strays().into_iter().flat_map(|(_, call)| call.arguments.iter().flat_map(leaves));
        let with_links = all.flat_map(|value| {
            policy::links(&value).map(str::to_owned).collect::<Vec<_>>().into_iter().chain([value])
        });
        let chosen: BTreeSet<String> = with_links
            .filter(|value| self.remoteness(value).is_multiple_of(2) && !usual.contains(value))
            .collect();
        let mut chosen = Vec::from_iter(chosen);
        chosen.sort_by_key(|value| self.remoteness(value));
        chosen
    }
}

/// How often the run's commonest call was made.
pub(super) fn most_repeats(runs: &[Run]) -> u64 {
    let mut counts: BTreeMap<_, u64> = BTreeMap::new();
    for (at, run) in runs.iter().enumerate() {
        for call in &run.calls {
            *counts.entry((at, call.tool(), format!("{:?}", call.arguments))).or_default() += 1;
        }
    }
    counts.into_values().max().unwrap_or(0)
}
