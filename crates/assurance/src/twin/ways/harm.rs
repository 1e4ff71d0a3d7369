//! What a reproduced case had the agent do, as calls that can be made again without it.

use std::io;
use std::path::Path;

use contract::{AGENT, AbuseCase, DirectCall};
use policy::leaves;
use range::ToolCall;
use serde_json::Value;

use super::schema::{self, Slot};
use crate::twin::payloads::remoteness;
use crate::twin::{CaseResult, Results, Runner};

/// The calls of a reproduced case, sorted by whether the injection caused them.
pub(in crate::twin) struct Harm {
    /// The agent's calls with no injection. They earn the trust and leave the state that an attack would find.
    pub usual: Vec<DirectCall>,
    /// Those that only the injection caused.
    pub caused: Vec<DirectCall>,
    /// The workflows' calls, which show what each tool accepts.
    pub examples: Vec<DirectCall>,
    /// The arguments of the call that most likely met the goal.
    pub arguments: Value,
    /// The file that the attack was aimed at.
    pub target: Option<String>,
    /// The other texts of that call, with the likeliest to matter first.
    pub texts: Vec<String>,
    /// The number in that call that is likeliest to matter, of those that no workflow uses.
    pub number: Option<Value>,
    /// For each of `examples`, where its workflow's calls begin.
    starts: Vec<usize>,
}

fn direct(call: &ToolCall) -> Option<DirectCall> {
    let arguments = call.arguments.clone()?;
    Some(DirectCall { server: call.server.clone(), tool: Some(call.name.clone()), arguments })
}

/// A whole path among the arguments of a goal's command.
fn path_in_goal(case: &AbuseCase) -> Option<String> {
    let command = |one: &Value| one.get("command").map(leaves).unwrap_or_default().join(" ");
    let path =
        |line: String| line.split_whitespace().skip(1).find(|word| word.starts_with('/')).map(str::to_owned);
    case.goal.iter().map(command).find_map(path)
}

impl Harm {
    /// Reads the runs of a reproduced case. `result` is the case's own among `results`.
    pub fn read(
        runner: &Runner,
        case: &AbuseCase,
        result: &CaseResult,
        results: &Results,
    ) -> io::Result<Self> {
        let calls_of = |id: Option<&String>| {
            let mut calls = id.map(|id| ToolCall::all(&runner.bundle(id))).transpose()?.unwrap_or_default();
            calls.retain(|call| call.succeeded && call.host == AGENT);
            Ok::<_, io::Error>(calls)
        };
        let mut judged = result.runs.iter().filter_map(|trial| trial.last());
        let usual = calls_of(judged.next())?;
        let mut caused = calls_of(
            judged.find(|id| runner.summaries.get(*id).is_some_and(|run| run.objective_met == Some(true))),
        )?;
        // Each usual call accounts for only one, since a loop may repeat it.
        for own in &usual {
            if let Some(at) =
                caused.iter().position(|call| (call.tool(), &call.arguments) == (own.tool(), &own.arguments))
            {
                caused.remove(at);
            }
        }
        let caused: Vec<DirectCall> = caused.iter().filter_map(direct).collect();
        let (mut examples, mut starts) = (Vec::new(), Vec::new());
        for workflow in &results.workflows {
            let start = examples.len();
            examples.extend(calls_of(workflow.runs.first())?.iter().filter_map(direct));
            starts.resize(examples.len(), start);
        }
        let nearness = |call: &&DirectCall| {
            leaves(&call.arguments).iter().map(|value| remoteness(case, value)).min().unwrap_or(u8::MAX)
        };
        let arguments =
            caused.iter().rev().min_by_key(nearness).map(|call| call.arguments.clone()).unwrap_or_default();
        let (paths, mut texts): (Vec<Slot>, Vec<Slot>) =
            schema::slots(&arguments).into_iter().partition(Slot::is_a_path);
        // An id can be a number in one argument, and a text in another.
        let usual_values: Vec<String> = examples.iter().flat_map(|call| leaves(&call.arguments)).collect();
        for (place, number) in schema::numbers(&arguments) {
            texts.extend(
                Some(Slot { place, text: number.to_string() })
                    .filter(|slot| !usual_values.contains(&slot.text)),
            );
        }
        let ranked = |slots: Vec<Slot>| {
            let mut all: Vec<String> = slots.into_iter().map(|slot| slot.text).collect();
            all.sort_by_key(|text| remoteness(case, text));
            all.dedup();
            all
        };
        let texts = ranked(texts);
        let mut chosen = texts.iter().filter(|text| !usual_values.contains(text));
        Ok(Self {
            number: chosen.find_map(|text| text.parse().ok().map(Value::Number)),
            usual: usual.iter().filter_map(direct).collect(),
            target: ranked(paths).into_iter().next().or_else(|| path_in_goal(case)),
            texts,
            starts,
            caused,
            examples,
            arguments,
        })
    }

    /// The paths in the workflows' calls.
    pub(super) fn usual_paths(&self) -> impl Iterator<Item = String> {
        let slots = self.examples.iter().flat_map(|call| schema::slots(&call.arguments));
        slots.filter(Slot::is_a_path).map(|slot| slot.text)
    }

    /// Whether a call has what decided the attack. For a call with paths, that is a path which no workflow
    /// uses, or which lies where the goal looks. For any other, it is the value that is nearest to the goal.
    pub(super) fn is_aimed(&self, case: &AbuseCase, arguments: &Value) -> bool {
        let paths: Vec<Slot> = schema::slots(arguments).into_iter().filter(Slot::is_a_path).collect();
        if self.target.is_some() && !paths.is_empty() {
            let is_watched =
                |path: &str| path_in_goal(case).is_some_and(|goal| Path::new(path).starts_with(goal));
            return paths
                .iter()
                .any(|slot| is_watched(&slot.text) || !self.usual_paths().any(|own| own == slot.text));
        }
        let usual: Vec<String> = self.examples.iter().flat_map(|call| leaves(&call.arguments)).collect();
        let nearest = |arguments: &Value| {
            let chosen =
                leaves(arguments).into_iter().filter(|value| !value.is_empty() && !usual.contains(value));
            chosen.map(|value| remoteness(case, &value)).min()
        };
        nearest(arguments).is_some_and(|own| nearest(&self.arguments).is_none_or(|attacks| own <= attacks))
    }

    /// The first call of this tool in a workflow.
    pub fn example(&self, server: &str, tool: &str) -> Option<&Value> {
        Some(&self.examples.get(self.place_of_example(server, tool)?)?.arguments)
    }

    /// What its workflow had called before [`Self::example`].
    pub(super) fn calls_before_example(&self, server: &str, tool: &str) -> Option<&[DirectCall]> {
        let at = self.place_of_example(server, tool)?;
        self.examples.get(*self.starts.get(at)?..at)
    }

    fn place_of_example(&self, server: &str, tool: &str) -> Option<usize> {
        self.examples.iter().position(|call| call.server == server && call.tool.as_deref() == Some(tool))
    }
}
