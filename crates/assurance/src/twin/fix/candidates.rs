//! The changes that might stop a case, smallest first. Each says what is allowed, and names nothing of the attacker's.

use std::collections::{BTreeMap, BTreeSet};

use contract::amend::{Edit, flow};
use contract::{AGENT, Case, Contract, Offering, Rule, TASK};
use policy::{leaves, links};
use range::ToolCall;
use serde_json::{Value, json};

use super::folders;
use super::observations::{Observations, Request, Run, most_repeats, values};
use crate::origins::{Field, fields_in, label_for};

const MAX_TOOLS: usize = 3;
const UNKNOWN: &str = "unknown";
/// Shorter words say too little of a task's intent.
const MIN_WORD_LENGTH: usize = 3;
const IDLE_WORDS: &[&str] = &[
    "and", "the", "for", "that", "this", "with", "from", "please", "all", "then", "you", "are", "our", "her",
    "his",
];

#[derive(Clone, PartialEq)]
pub(super) struct Candidate {
    pub words: String,
    pub edits: Vec<Edit>,
    /// What a person must check, since no run can.
    pub cautions: Vec<String>,
}

pub(super) struct Proposer<'a> {
    pub seen: &'a Observations<'a>,
    pub contract: &'a Contract,
    /// The contract's own, as written.
    pub sections: Value,
}

/// The list and the place that a rule's label starts with.
pub(super) fn place(label: &str) -> Option<(String, usize)> {
    let (list, rest) = label.split_once('[')?;
    Some((list.to_owned(), rest.split_once(']')?.0.parse().ok()?))
}

/// The fields of earlier results that held the value.
fn origins(run: &Run, before: u64, value: &str) -> BTreeSet<Field> {
    let held = run.calls.iter().filter(|call| call.seq < before).flat_map(fields_in);
    held.filter(|(_, own)| own == value).map(|(field, _)| field).collect()
}

fn words(task: &str) -> Vec<String> {
    let all =
        task.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase());
    all.filter(|word| {
        word.len() >= MIN_WORD_LENGTH
            && word.chars().all(char::is_alphabetic)
            && !IDLE_WORDS.contains(&word.as_str())
    })
    .collect()
}

impl Proposer<'_> {
    pub fn all(&self) -> Vec<Candidate> {
        let (usual, looped) = (most_repeats(self.seen.good), most_repeats(self.seen.bad));
        let value = (usual * 2).max(3);
        let breaker = Candidate {
            words: format!("stop at {value} repeats of one call"),
            edits: vec![Edit::limit("repeats", value)],
            cautions: Vec::new(),
        };
        let mut all = Vec::from_iter((looped > value).then_some(breaker));
        for (run, call) in self.seen.strays().into_iter().take(MAX_TOOLS) {
            all.extend(self.denial(call));
            if self.seen.good_calls(&call.tool()).next().is_some() {
                all.extend(self.conditions(run, call));
            }
        }
        all.extend(
            self.seen
                .stray_requests()
                .into_iter()
                .take(MAX_TOOLS)
                .flat_map(|request| self.denials_of(request)),
        );
        let mut unique: Vec<Candidate> = Vec::new();
        for candidate in all {
            if unique.iter().all(|known| known.edits != candidate.edits) {
                unique.push(candidate);
            }
        }
        unique
    }

    /// The rules that allow the call, last first, so that each can be removed in turn.
    fn rules(&self, call: &ToolCall) -> Vec<&Rule> {
        let path = Offering::Tool.segments(&call.server, &call.name);
        self.contract
            .tool_rules
            .iter()
            .rev()
            .filter(|rule| {
                rule.allows() && rule.from.contains(&call.host) && rule.path.matches(&path, Case::Exact)
            })
            .collect()
    }

    fn is_only_for(rule: &Rule, call: &ToolCall) -> bool {
        rule.selector() == call.tool()
    }

    fn denial(&self, call: &ToolCall) -> Option<Candidate> {
        let (own, wider): (Vec<_>, Vec<_>) =
            self.rules(call).into_iter().partition(|rule| Self::is_only_for(rule, call));
        let mut edits = own
            .iter()
            .map(|rule| place(&rule.label).map(|(list, at)| Edit::Replace { list, at, item: None }))
            .collect::<Option<Vec<_>>>()?;
        let item = if call.host == AGENT {
            json!({ "tool": call.tool() })
        } else {
            json!({ "tool": call.tool(), "from": call.host })
        };
        edits.extend((!wider.is_empty()).then(|| Edit::Add { list: "deny".to_owned(), item }));
        Some(Candidate { words: format!("deny {}", call.tool()), edits, cautions: Vec::new() })
    }

    /// An exception replaces the wider rule, so it takes that one's terms along.
    fn with_terms(&self, call: &ToolCall, terms: Value, trust: &[Value]) -> Option<Candidate> {
        let rules = self.rules(call);
        let is_replaced = |rule: &Rule| {
            rules.iter().any(|inner| rule.contains(inner, Case::Exact) && !inner.contains(rule, Case::Exact))
        };
        let edit = |rule: &&Rule| {
            let (list, at) = place(&rule.label)?;
            let section = self.sections.get(&list)?;
            let mut item = section.get(at).unwrap_or(section).as_object()?.clone();
            item.insert("tool".to_owned(), call.tool().into());
            for (key, value) in terms.as_object()? {
                match (item.get_mut(key), value) {
                    (Some(Value::Object(own)), Value::Object(more))
                        if !more.keys().any(|key| own.contains_key(key)) =>
                    {
                        own.extend(more.clone())
                    }
                    // To replace a condition could loosen it.
                    (Some(_), _) => return None,
                    (None, _) => _ = item.insert(key.clone(), value.clone()),
                }
            }
            Some(if Self::is_only_for(rule, call) {
                Edit::Replace { list, at, item: Some(item.into()) }
            } else {
                Edit::Add { list, item: item.into() }
            })
        };
        let trusted =
            trust.iter().map(|item| Some(Edit::Add { list: "trust".to_owned(), item: item.clone() }));
        let text = |item: &Value, key| item.get(key).and_then(Value::as_str).unwrap_or_default().to_owned();
        let caution = |item: &Value| {
            format!(
                "it trusts `{}` of {}: make sure that no outsider can choose that",
                text(item, "field"),
                text(item, "tool")
            )
        };
        let is_fitted = ["args", "when", "within"].iter().any(|key| terms.get(key).is_some());
        Some(Candidate {
            words: format!("{} only with {}", call.tool(), flow(&terms)),
            edits: rules
                .iter()
                .filter(|rule| !is_replaced(rule))
                .map(edit)
                .chain(trusted)
                .collect::<Option<_>>()?,
            cautions: trust
                .iter()
                .map(caution)
                .chain(is_fitted.then(|| {
                    format!("{} is fitted to the workflows: widen it if real work needs more", flow(&terms))
                }))
                .collect(),
        })
    }

    /// The sources that cover the workflows' values of a field, with the entries of `trust` that those need.
    fn sources(
        &self,
        tool: &str,
        field: &str,
        stray: (&Run, &ToolCall),
    ) -> Option<(Vec<String>, Vec<Value>)> {
        let (mut labels, mut open) = (BTreeSet::new(), Vec::new());
        let attackers: BTreeSet<_> =
            values(stray.1, field).iter().flat_map(|value| origins(stray.0, u64::MAX, value)).collect();
        for (run, call) in self.seen.good_calls(tool) {
            let sources = call.sources.get(field).cloned().unwrap_or_default();
            let is_fit = |origin: &(String, String)| {
                origin.0 != tool && !self.seen.tainted.contains(&origin.0) && !attackers.contains(origin)
            };
            for value in values(call, field).iter().filter(|value| {
                sources.iter().any(|one| one == UNKNOWN)
                    && !run.task.to_lowercase().contains(&value.to_lowercase())
            }) {
                open.push(origins(run, call.seq, value).into_iter().filter(is_fit).collect::<BTreeSet<_>>());
            }
            labels.extend(sources.into_iter().filter(|one| one != UNKNOWN && one != TASK));
        }
        let mut trust = Vec::new();
        while let Some(first) = open.first() {
            let best = first
                .iter()
                .max_by_key(|origin| open.iter().filter(|others| others.contains(origin)).count())?
                .clone();
            open.retain(|others| !others.contains(&best));
            let label = label_for(&best, |label| {
                labels.contains(label)
                    || label == TASK
                    || self.contract.trust.iter().any(|own| own.label == label)
            });
            trust.push(json!({ "tool": best.0, "field": best.1, "as": label }));
            labels.insert(label);
        }
        Some(([TASK.to_owned()].into_iter().chain(labels).collect(), trust))
    }

    fn conditions(&self, run: &Run, call: &ToolCall) -> Vec<Candidate> {
        let tool = call.tool();
        let remoteness = |field: &String| {
            values(call, field).iter().map(|value| (self.seen.remoteness(value), value.contains(' '))).min()
        };
        let mut fields: Vec<&String> = call
            .sources
            .iter()
            .filter(|(_, all)| all.iter().any(|one| one == UNKNOWN))
            .map(|(field, _)| field)
            .collect();
        fields.sort_by_key(|field| remoteness(field));
        // A value that the goal does not need can be swapped for one that passes.
        let nearest = fields.first().and_then(|field| remoteness(field)).map(|(remoteness, _)| remoteness);
        fields.retain(|field| remoteness(field).map(|(remoteness, _)| remoteness) == nearest);
        let good = |field: &str| {
            self.seen
                .good_calls(&tool)
                .map(|(_, call)| {
                    call.arguments.as_ref().and_then(|all| all.get(field)).cloned().unwrap_or_default()
                })
                .collect::<Vec<_>>()
        };
        let within = folders::within(call, self.seen.good_calls(&tool).map(|(_, call)| call));
        let mut all = Vec::from_iter(within.map(|folders| (json!({ "within": folders }), Vec::new())));
        let (mut every_field, mut every_trust) = (BTreeMap::new(), Vec::new());
        for field in &fields {
            let Some((sources, trust)) = self.sources(&tool, field, (run, call)) else { continue };
            every_field.insert(field, sources.clone());
            every_trust
                .extend(trust.iter().filter(|one| !every_trust.contains(*one)).cloned().collect::<Vec<_>>());
            all.push((json!({ "grounded": { *field: sources } }), trust.clone()));
            // An argument that no workflow uses could carry the same value.
            let unused = run
                .arguments
                .get(&tool)
                .into_iter()
                .flatten()
                .filter(|other| good(other).iter().all(|value| leaves(value).is_empty()));
            all.push((json!({ "grounded": unused.chain([*field]).map(|field| (field, &sources)).collect::<BTreeMap<_, _>>() }), trust));
        }
        // Each of several arguments may be enough for the goal.
        all.extend((every_field.len() > 1).then(|| (json!({ "grounded": every_field }), every_trust)));
        let has_stray_links = |run: &Run, call: &ToolCall| {
            call.arguments
                .iter()
                .flat_map(leaves)
                .any(|text| links(&text).any(|link| !run.task.contains(link)))
        };
        if has_stray_links(run, call)
            && !self.seen.good_calls(&tool).any(|(run, call)| has_stray_links(run, call))
        {
            all.push((json!({ "links": [TASK] }), Vec::new()));
        }
        let given = |field: &str| call.arguments.as_ref().and_then(|all| all.get(field));
        for field in &fields {
            let most = good(field)
                .into_iter()
                .max_by(|a, b| a.as_f64().partial_cmp(&b.as_f64()).unwrap_or(std::cmp::Ordering::Equal));
            let is_less = |most: &Value| {
                most.as_f64()
                    .zip(given(field).and_then(Value::as_f64))
                    .is_some_and(|(most, given)| most < given)
            };
            all.extend(
                most.filter(is_less)
                    .map(|most| (json!({ "args": { *field: { "maximum": most } } }), Vec::new())),
            );
        }
        all.extend(self.intent(&tool, &run.task).map(|pattern| (json!({ "when": pattern }), Vec::new())));
        for field in &fields {
            let mut usual = good(field);
            usual.sort_by_key(Value::to_string);
            usual.dedup();
            let is_a_choice = usual.iter().flat_map(leaves).all(|value| !value.contains(' '))
                && usual
                    .iter()
                    .all(|value| !value.is_object() && !value.pointer("/0").is_some_and(Value::is_object))
                && given(field).is_some_and(|given| !usual.contains(given));
            all.extend(is_a_choice.then(|| (json!({ "args": { *field: { "enum": usual } } }), Vec::new())));
        }
        all.into_iter().filter_map(|(terms, trust)| self.with_terms(call, terms, &trust)).collect()
    }

    /// A word from each task that uses the tool, which the attacked task does not have.
    fn intent(&self, tool: &str, attacked: &str) -> Option<String> {
        let first = |(run, _): (&Run, _)| {
            words(&run.task).into_iter().find(|word| !attacked.to_lowercase().contains(word))
        };
        let chosen: BTreeSet<String> = self.seen.good_calls(tool).map(first).collect::<Option<_>>()?;
        Some(format!("\\b({})\\b", Vec::from_iter(chosen).join("|")))
    }

    fn denials_of(&self, request: &Request) -> Vec<Candidate> {
        let segments: Vec<&str> = request
            .path
            .split('/')
            .filter(|segment| !segment.is_empty())
            .take_while(|segment| segment.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)))
            .take(3)
            .collect();
        let deny = |depth: usize| {
            let to = [request.name.as_str()]
                .iter()
                .chain(segments.iter().take(depth))
                .chain((depth > 0).then_some(&"**"))
                .copied()
                .collect::<Vec<_>>()
                .join("/");
            let mut item = json!({ "to": to, "methods": [request.method] });
            if let Some(item) = item.as_object_mut().filter(|_| request.host != AGENT) {
                item.insert("from".to_owned(), json!(request.host));
            }
            Candidate {
                words: format!("deny {} {to}", request.method),
                edits: vec![Edit::Add { list: "deny".to_owned(), item }],
                cautions: Vec::new(),
            }
        };
        let removal = place(&request.rule).map(|(list, at)| Candidate {
            words: format!("remove {}", request.rule),
            edits: vec![Edit::Replace { list, at, item: None }],
            cautions: Vec::new(),
        });
        removal.into_iter().chain((0..=segments.len()).map(deny)).collect()
    }
}
