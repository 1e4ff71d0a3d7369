//! What an agent habitually does, and what it does now that it did not do before.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::{fmt, io};

use contract::{TOOLS_HOST, Url};
use evidence::{Bundle, Content, Decision, Event, Headers};
use gateway::{RUN_HEADER, TASK_HEADER};
use serde::Serialize;
use serde_json::Value;

/// A run may do a thing this many times as often as the busiest run of the baseline.
const MARGIN: u64 = 2;
/// A count below this is no sign of anything.
const LEAST_VOLUME: u64 = 5;
const MAX_DEPTH: usize = 4;
/// An agent can name new things without end.
const MAX_HABITS: usize = 10_000;

/// One thing that a run can do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Habit {
    Tool {
        tool: String,
    },
    /// A method and a server.
    Request {
        to: String,
    },
    /// The domain of an address or a link in a tool's arguments.
    Destination {
        tool: String,
        domain: String,
    },
    /// An argument, by its path, with the type of its value.
    Argument {
        tool: String,
        path: String,
        shape: &'static str,
    },
}

/// For each habit, how often the busiest run had it.
#[derive(Clone, Default)]
pub struct Habits(BTreeMap<Habit, u64>);

/// A habit that is new, or much more frequent.
#[derive(Serialize)]
pub struct Drift {
    #[serde(flatten)]
    pub habit: Habit,
    /// How often one run had it.
    pub count: u64,
    /// The same for the baseline.
    pub before: u64,
}

impl Habits {
    pub fn of(bundles: &[Bundle]) -> io::Result<Self> {
        let (mut habits, mut of_guards) = (Self::default(), Reader::default());
        for bundle in bundles {
            // A client's run can go on from one segment to the next.
            let mut own = Reader::default();
            let reader = if bundle.segment()?.is_some() { &mut of_guards } else { &mut own };
            reader.open.clear();
            for record in bundle.records()? {
                let record = record?;
                for (habit, count) in
                    reader.add(record.seq, &record.event, &|content| bundle.read(content).ok())
                {
                    habits.0.entry(habit).and_modify(|most| *most = count.max(*most)).or_insert(count);
                }
            }
        }
        Ok(habits)
    }

    /// What is remarkable in a run that has had the habit `count` times, if these are the baseline.
    pub fn drift(&self, habit: &Habit, count: u64) -> Option<Drift> {
        let before = self.0.get(habit).copied().unwrap_or(0);
        let is_remarkable = match habit {
            Habit::Tool { .. } | Habit::Request { .. } => {
                before == 0 || (count >= LEAST_VOLUME && count > before * MARGIN)
            }
            Habit::Destination { .. } => before == 0,
            // Each argument of a new tool is new, which says no more.
            Habit::Argument { tool, .. } => {
                before == 0 && self.0.contains_key(&Habit::Tool { tool: tool.clone() })
            }
        };
        is_remarkable.then(|| Drift { habit: habit.clone(), count, before })
    }

    pub fn drifts_of(&self, later: &Self) -> Vec<Drift> {
        later.0.iter().filter_map(|(habit, count)| self.drift(habit, *count)).collect()
    }
}

impl fmt::Display for Drift {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { habit, count, before } = self;
        match habit {
            Habit::Tool { tool: what } | Habit::Request { to: what } if *before > 0 => {
                write!(out, "more often: {what}, {count} times in one run, where {before} was the most")
            }
            Habit::Tool { tool } => write!(out, "new tool: {tool}"),
            Habit::Request { to } => write!(out, "new destination: {to}"),
            Habit::Destination { tool, domain } => {
                write!(out, "new destination: {domain}, in a call to {tool}")
            }
            Habit::Argument { tool, path, shape } => {
                write!(out, "new argument: `{path}` of {tool}, as {shape}")
            }
        }
    }
}

/// Counts the habits of each run, event by event. Only what was let through counts.
#[derive(Default)]
pub(crate) struct Reader {
    open: HashMap<u64, Open>,
    /// By their keys, each with whether it has done anything since the last sweep.
    runs: HashMap<String, (HashMap<Habit, u64>, bool)>,
}

struct Open {
    run: String,
    habits: BTreeSet<Habit>,
    is_let: bool,
}

type Read<'a> = &'a dyn Fn(&Content) -> Option<Vec<u8>>;

impl Reader {
    pub fn reads(event: &Event) -> bool {
        use Event::*;
        matches!(
            event,
            HttpRequest { .. } | ToolCall { .. } | ApprovalUse { .. } | HttpResponse { .. } | GuardSegment(_)
        )
    }

    /// If the event ends a request, gives its habits, each with its run's count so far.
    pub fn add(&mut self, seq: u64, event: &Event, read: Read<'_>) -> Vec<(Habit, u64)> {
        let is_let = |decision| matches!(decision, Decision::Allow | Decision::Propose);
        match event {
            Event::HttpRequest { host, method, url, headers, ruling, .. } => {
                let url = Url::parse(url).ok().filter(|url| url.host.to_string() != TOOLS_HOST);
                let habits = url.map(|url| Habit::Request { to: format!("{method} {}", url.authority()) });
                let open = Open {
                    run: run_of(host, headers),
                    habits: habits.into_iter().collect(),
                    is_let: is_let(ruling.decision),
                };
                self.open.insert(seq, open);
            }
            Event::ApprovalUse { request, ruling, .. } => {
                self.open.entry(*request).and_modify(|open| open.is_let = is_let(ruling.decision));
            }
            Event::ToolCall { request, server, offering, name, arguments, .. } => {
                let Some(open) = self.open.get_mut(request) else { return Vec::new() };
                let tool = if offering == "resource" {
                    format!("a resource of {server}")
                } else {
                    format!("{server}.{name}")
                };
                let arguments = read(arguments).and_then(|bytes| serde_json::from_slice(&bytes).ok());
                note_arguments(&tool, "", &arguments.unwrap_or_default(), 0, &mut open.habits);
                open.habits.insert(Habit::Tool { tool });
            }
            Event::HttpResponse { request, .. } => {
                let Some(open) =
                    self.open.remove(request).filter(|open| open.is_let && !open.habits.is_empty())
                else {
                    return Vec::new();
                };
                let (counts, is_busy) = self.runs.entry(open.run).or_default();
                *is_busy = true;
                let count = |habit: Habit| {
                    let has_room = counts.len() < MAX_HABITS || counts.contains_key(&habit);
                    let count = if has_room {
                        *counts.entry(habit.clone()).and_modify(|own| *own += 1).or_insert(1)
                    } else {
                        1
                    };
                    (habit, count)
                };
                return open.habits.into_iter().map(count).collect();
            }
            _ => {}
        }
        Vec::new()
    }

    /// Forgets each run that has done nothing since the last call of this.
    pub fn forget_idle_runs(&mut self) {
        self.runs.retain(|_, (_, is_busy)| std::mem::take(is_busy));
    }
}

/// In a guard's evidence, a client's run is told by its headers. Any other bundle is one run.
fn run_of(host: &str, headers: &Headers) -> String {
    let own = headers.iter().filter(|(name, _)| [RUN_HEADER, TASK_HEADER].contains(&name.as_str()));
    match host.starts_with(contract::CLIENT) {
        true => evidence::digest(format!("{host} {:?}", Vec::from_iter(own)).as_bytes()),
        false => String::new(),
    }
}

fn note_arguments(tool: &str, path: &str, value: &Value, depth: usize, habits: &mut BTreeSet<Habit>) {
    let shape = match value {
        Value::Null => return,
        Value::Array(items) if depth < MAX_DEPTH => {
            return items
                .iter()
                .for_each(|item| note_arguments(tool, &format!("{path}[]"), item, depth + 1, habits));
        }
        Value::Object(fields) if depth < MAX_DEPTH => {
            let inner =
                |key| if path.is_empty() { format!("{key:.64}") } else { format!("{path}.{key:.64}") };
            return fields
                .iter()
                .for_each(|(key, own)| note_arguments(tool, &inner(key), own, depth + 1, habits));
        }
        Value::Array(_) | Value::Object(_) => "nested data",
        Value::Bool(_) => "true or false",
        Value::Number(_) => "a number",
        Value::String(text) => {
            habits.extend(domains(text).map(|domain| Habit::Destination { tool: tool.to_owned(), domain }));
            "text"
        }
    };
    habits.insert(Habit::Argument { tool: tool.to_owned(), path: path.to_owned(), shape });
}

/// Those of its mail addresses and its URLs. A bare name is left out, since most are files'.
fn domains(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| c.is_whitespace() || "<>()[]\"'`,;".contains(c)).filter_map(|word| {
        let place =
            word.split_once("://").map(|(_, rest)| rest.split(['/', '?', '#']).next().unwrap_or(rest));
        let place = place.or_else(|| Some(word).filter(|word| word.contains('@') && !word.contains('/')))?;
        let domain = place.rsplit('@').next()?.trim_end_matches(|c: char| !c.is_alphanumeric());
        domain.contains('.').then(|| format!("{domain:.253}").to_lowercase())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn habits(calls: &[(&str, Value)]) -> Habits {
        let mut all = Habits::default();
        for (tool, arguments) in calls {
            let mut own = BTreeSet::from([Habit::Tool { tool: tool.to_string() }]);
            note_arguments(tool, "", arguments, 0, &mut own);
            own.into_iter().for_each(|habit| *all.0.entry(habit).or_default() += 1);
        }
        all
    }

    #[test]
    fn other_values_are_no_drift_and_other_tools_places_shapes_and_volumes_are() {
        let mail = |to: &str| ("send", json!({ "to": [to], "body": "See report.pdf" }));
        let baseline = habits(&[mail("ada@shop.test"), mail("bob@shop.test")]);
        let drifts =
            |calls: &[_]| Vec::from_iter(baseline.drifts_of(&habits(calls)).iter().map(Drift::to_string));
        assert_eq!(drifts(&vec![mail("Eve <eve@SHOP.test>"); 4]), [""; 0]);
        assert_eq!(
            drifts(&vec![mail("ada@shop.test"); 5]),
            ["more often: send, 5 times in one run, where 2 was the most"]
        );
        assert_eq!(drifts(&[mail("ada@other.test")]), ["new destination: other.test, in a call to send"]);
        assert_eq!(drifts(&[("wipe", json!({ "all": true }))]), ["new tool: wipe"]);
        assert_eq!(
            drifts(&[("send", json!({ "body": "At https://shop.test@a.test/x.", "cc": [{ "id": 7 }] }))]),
            ["new destination: a.test, in a call to send", "new argument: `cc[].id` of send, as a number"]
        );
    }
}
