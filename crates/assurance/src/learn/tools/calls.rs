//! The agent's tool calls in honest runs, with where each of their values could have come from.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;

use contract::{AGENT, CLIENT};
use evidence::{Bundle, Event};
use gateway::{RUN_HEADER, TASK_HEADER};
use policy::leaves;
use range::ToolCall;

use crate::definition::Definition;
use crate::learn::seen::Seen;
use crate::origins::{Field, fields_in};

pub(super) struct Calls {
    pub listed: Vec<Definition>,
    pub all: Vec<Call>,
    /// Each field of a result, with whether it has ever held a place outside.
    pub leads_outside: BTreeMap<Field, bool>,
}

pub(super) struct Call {
    pub tool: String,
    pub task: String,
    pub arguments: BTreeMap<String, Vec<Given>>,
}

/// One value in an argument.
pub(super) struct Given {
    pub text: String,
    pub is_in_the_task: bool,
    /// The fields of the run's earlier results that held exactly it.
    pub fields: BTreeSet<Field>,
}

/// A mail address, a link, or what looks like the number of an account or a telephone.
pub(super) fn is_a_place_outside(text: &str) -> bool {
    let is_one_word = !text.contains(char::is_whitespace);
    let is_a_number = text.chars().all(|c| c.is_ascii_digit() || c.is_ascii_uppercase() || c == '+')
        && text.chars().filter(char::is_ascii_digit).count() >= 8;
    let is_a_link = text.contains("://") || text.starts_with("www.");
    is_one_word
        && (is_a_number || is_a_link || text.split_once('@').is_some_and(|(_, domain)| domain.contains('.')))
}

impl Calls {
    pub fn of(runs: &[Seen]) -> io::Result<Self> {
        let mut calls = Self { listed: Vec::new(), all: Vec::new(), leads_outside: BTreeMap::new() };
        for Seen { bundle, .. } in runs {
            for tool in Definition::all_in(bundle)? {
                calls.listed.retain(|known| known.full_name() != tool.full_name());
                calls.listed.push(tool);
            }
            calls.add(bundle)?;
        }
        Ok(calls)
    }

    pub fn of_tool(&self, tool: &Definition) -> Vec<&Call> {
        let name = tool.full_name();
        self.all.iter().filter(|call| call.tool == name).collect()
    }

    fn add(&mut self, bundle: &Bundle) -> io::Result<()> {
        let runs = runs_in(bundle)?;
        let mut held: HashMap<(&str, String), BTreeSet<Field>> = HashMap::new();
        for call in ToolCall::all(bundle)?.into_iter().filter(|call| call.succeeded) {
            let Some((run, task)) = runs.get(&call.seq) else { continue };
            if self.listed.iter().all(|known| known.full_name() != call.tool()) {
                self.listed.push(Definition::unlisted(&call));
            }
            let given = |text: String| Given {
                is_in_the_task: policy::task_has(task, &text),
                fields: held.get(&(run, text.clone())).cloned().unwrap_or_default(),
                text,
            };
            let arguments = call.arguments.iter().filter_map(|all| all.as_object()).flatten();
            let arguments =
                arguments.map(|(name, value)| (name.clone(), leaves(value).into_iter().map(given).collect()));
            self.all.push(Call { tool: call.tool(), task: task.clone(), arguments: arguments.collect() });
            for (field, text) in fields_in(&call) {
                *self.leads_outside.entry(field.clone()).or_default() |= is_a_place_outside(&text);
                held.entry((run, text)).or_default().insert(field);
            }
        }
        Ok(())
    }
}

/// For each request of the agent's or of a guard's client: what tells its run from others, and its task.
fn runs_in(bundle: &Bundle) -> io::Result<HashMap<u64, (String, String)>> {
    let (mut runs, mut own_task) = (HashMap::new(), String::new());
    for record in bundle.records()? {
        let record = record?;
        match record.event {
            Event::RunStart { task, .. } => own_task = task.unwrap_or_default(),
            Event::HttpRequest { host, .. } if host == AGENT => {
                _ = runs.insert(record.seq, (host, own_task.clone()))
            }
            Event::HttpRequest { host, headers, .. } if host.starts_with(CLIENT) => {
                let header =
                    |wanted| headers.iter().find(|(name, _)| name == wanted).map_or("", |(_, value)| value);
                let (name, task) = (header(RUN_HEADER), header(TASK_HEADER));
                runs.insert(record.seq, (format!("{host} {name:?} {task}"), task.to_owned()));
            }
            _ => {}
        }
    }
    Ok(runs)
}
