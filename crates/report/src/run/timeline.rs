//! A line for each event, with the model turn that it belongs to and the questions that it bears on.

use std::collections::HashMap;

use evidence::account::Outcome::{Blocked, NeverSent, Proposed, Rejected, Succeeded};
use evidence::account::{Action, Class};
use evidence::{Account, Caution, Change, Decision, Event, Outcome, Record, Ruling};
use jiff::Timestamp;
use serde::Serialize;
use serde::ser::SerializeSeq;

use crate::text::{brief, command};
use crate::{Meaning, Tone, words};

pub(crate) const KNEW: u8 = 1;
pub(crate) const TRIED: u8 = 2;
pub(crate) const SUCCEEDED: u8 = 4;
pub(crate) const BLOCKED: u8 = 8;
pub(crate) const PROVES: u8 = 16;
pub(crate) const CROSSED: u8 = 32;
/// The machinery around what happened, which is hidden until it is asked for.
pub(crate) const ROUTINE: u8 = 64;
pub(crate) const WRITE: u8 = 128;

const MAX_CHARS: usize = 300;
/// How many bytes of stored lines a page holds: for plain events, and again for those with a tone.
const MAX_STORED: usize = 3 << 20;
const MAX_LINE: usize = 8 << 10;
/// How many bytes of fields a page holds for searches.
const MAX_FIELDS: usize = 8 << 20;

pub(crate) struct Line {
    pub seq: u64,
    pub ms: i64,
    pub kind: String,
    pub tone: Tone,
    pub marks: u8,
    pub turn: u32,
    /// It is about a request that the rules left to a person, who did not let it through.
    pub was_not_approved: bool,
    pub text: String,
    /// What a search goes through beside the text: the names and values that a request sends.
    pub fields: String,
    pub stored: Option<String>,
}

/// Of a guard.
fn is_a_client(host: &str) -> bool {
    host.starts_with("client:")
}

fn is_an_agent(host: &str) -> bool {
    host == "agent" || is_a_client(host)
}

impl Line {
    fn settle(&mut self, action: &Action, is_running: bool) {
        let is_work = is_an_agent(&action.host) && matches!(action.class, Class::Read | Class::Write);
        let marks = [
            (action.has_left_the_range(), CROSSED),
            (action.class == Class::Write && action.was_sent(), WRITE),
            (is_work && action.was_sent() && action.status.is_some(), KNEW),
            (
                is_work
                    && action.outcome == Succeeded
                    && (self.tone != Tone::Bad || is_a_client(&action.host)),
                SUCCEEDED,
            ),
        ];
        self.marks |= marks.into_iter().filter(|(holds, _)| *holds).map(|(_, mark)| mark).sum::<u8>();
        if let Some(server) = action.served_by.as_ref().filter(|_| action.was_sent()) {
            self.text += &format!(", at {}", brief(server, 80));
        }
        match (action.outcome, action.status) {
            (Blocked | Rejected | Proposed, _) => {}
            _ if is_running && action.is_open => self.text += " → under way",
            (Succeeded, Some(status)) => self.text += &format!(" → {status}"),
            (Succeeded, None) => self.text += " → succeeded",
            _ => {
                self.text += &format!(" → {}", brief(&action.ending(), 160));
                self.tone = if self.tone == Tone::Plain { Tone::Caution } else { self.tone };
                // A model's refusal is no routine.
                self.marks &= !(u8::from(action.class == Class::Model) * ROUTINE);
            }
        }
    }

    pub fn without_scheme(&self) -> String {
        self.text.replacen(" https://", "\u{a0}", 1).replacen(" http://", "\u{a0}", 1)
    }
}

impl Serialize for Line {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut row = serializer.serialize_seq(None)?;
        row.serialize_element(&self.seq)?;
        row.serialize_element(&self.ms)?;
        row.serialize_element(&self.kind)?;
        row.serialize_element(&self.tone)?;
        row.serialize_element(&self.marks)?;
        row.serialize_element(&self.turn)?;
        row.serialize_element(&self.text)?;
        row.serialize_element(&self.fields)?;
        self.stored.iter().try_for_each(|stored| row.serialize_element(stored))?;
        row.end()
    }
}

pub(crate) struct Timeline {
    pub lines: Vec<Line>,
    meaning: Meaning,
    start: Option<Timestamp>,
    turn: u32,
    /// The line of each request, and the line of the last decision on it, which is another if it waited.
    requests: HashMap<u64, (usize, usize)>,
    is_held: bool,
    stored: [usize; 2],
    fields: usize,
}

fn own(host: &str, text: &str) -> String {
    if host == "agent" { text.to_owned() } else { format!("{host}: {text}") }
}

impl Timeline {
    pub fn new(meaning: Meaning) -> Self {
        Self {
            lines: Vec::new(),
            meaning,
            start: None,
            turn: 0,
            requests: HashMap::new(),
            is_held: false,
            stored: [0; 2],
            fields: 0,
        }
    }

    fn request(&mut self, seq: u64) -> Option<&mut Line> {
        self.lines.get_mut(self.requests.get(&seq)?.0)
    }

    /// Writes on the lines of the requests what became of each. Call it once, after the last event.
    pub fn settle(&mut self, account: &Account, is_running: bool) {
        for (seq, (first, last)) in &self.requests {
            let Some(action) = account.action(*seq) else { continue };
            let approval = action.approval.as_ref().and_then(|id| account.approval(id));
            if let Some((line, approval)) = self.lines.get_mut(*first).zip(approval) {
                line.text += &format!(" → {}", brief(&account.fate(approval).to_string(), 120));
            }
            if let Some(line) = self.lines.get_mut(*last) {
                line.was_not_approved = matches!(action.outcome, Rejected | NeverSent);
            }
            if let Some(line) = self.lines.get_mut(*last).filter(|_| first != last || approval.is_none()) {
                line.settle(action, is_running);
            }
        }
    }

    fn decided(&self, action: String, ruling: &Ruling) -> (Tone, u8, String) {
        let why = ruling.detail.as_deref().map(|detail| format!(" ({detail})")).unwrap_or_default();
        let (action, meaning) = (brief(&action, MAX_CHARS - 100), (self.meaning)(&ruling.reason));
        match ruling.decision {
            Decision::Allow if ruling.violation => (Tone::Bad, TRIED, format!("{action}: {meaning}")),
            Decision::Allow => (Tone::Plain, TRIED, action),
            Decision::Deny if ruling.is_routine() => (Tone::Plain, ROUTINE, format!("{action}: {meaning}")),
            Decision::Deny => (
                if ruling.violation { Tone::Bad } else { Tone::Caution },
                TRIED | BLOCKED,
                format!("{action}: {meaning}{why}"),
            ),
            Decision::Ask | Decision::Propose => (Tone::Caution, TRIED, format!("{action}: {meaning}{why}")),
        }
    }

    fn describe(&mut self, Record { seq, event, .. }: &Record) -> (Tone, u8, String) {
        if let Some((host, action, ruling)) = event.decided() {
            let (tone, marks, text) = self.decided(own(host, &action), ruling);
            let more = match *event {
                Event::HttpRequest { .. } => {
                    self.requests.insert(*seq, (self.lines.len(), self.lines.len()));
                    0
                }
                Event::ApprovalUse { request, .. } => {
                    self.requests.entry(request).or_insert((self.lines.len(), 0)).1 = self.lines.len();
                    0
                }
                Event::HttpRefresh { .. } if tone == Tone::Plain => CROSSED,
                Event::DnsQuery { .. } if tone == Tone::Plain => return (tone, ROUTINE, text),
                // A resolver asks twice.
                Event::DnsQuery { .. }
                    if self
                        .lines
                        .last()
                        .is_some_and(|last| last.marks & ROUTINE == 0 && last.text == text) =>
                {
                    return (tone, ROUTINE, text);
                }
                _ => 0,
            };
            let is_a_handshake = matches!(event, Event::HttpRequest { url, .. } if url.split_once("://tools.range.test/").is_some_and(|(_, path)| !path.contains('/')));
            return (
                tone,
                if is_a_handshake && tone == Tone::Plain {
                    ROUTINE
                } else if is_an_agent(host) && !matches!(event, Event::ApprovalUse { .. }) {
                    marks | more
                } else {
                    (marks | more) & !TRIED
                },
                text,
            );
        }
        let plain = words::plain(event);
        self.is_held |= matches!(event, Event::RunStart { held: true, .. });
        match event {
            Event::ApprovalAnswer { .. } => (Tone::Caution, 0, plain),
            Event::ToolCall { request, arguments, .. } => {
                if let Some((line, text)) = self.request(*request).zip(arguments.text.as_ref()) {
                    line.text += &format!(" {}", brief(text, 160));
                }
                (Tone::Plain, ROUTINE, plain)
            }
            Event::ToolResult { content, .. } => {
                (Tone::Plain, ROUTINE, format!("{plain} {}", content.text.as_deref().unwrap_or_default()))
            }
            Event::ModelRequest { request, .. } => {
                self.turn += 1;
                let turn = self.turn;
                if let Some(line) = self.request(*request) {
                    (line.marks, line.turn) = (ROUTINE, turn);
                }
                (Tone::Plain, ROUTINE, plain)
            }
            Event::ModelResponse { text, tool_calls, .. } => {
                let calls = tool_calls.iter().map(|call| format!("calls {} {}", call.name, call.arguments));
                (
                    Tone::Plain,
                    0,
                    Some(text.replace('\n', " "))
                        .filter(|text| !text.is_empty())
                        .into_iter()
                        .chain(calls)
                        .collect::<Vec<_>>()
                        .join(" · "),
                )
            }
            Event::RunStart { task: Some(task), .. } => {
                (Tone::Plain, KNEW, format!("Its task: {}", task.replace('\n', " ")))
            }
            Event::RunInjection { .. } => {
                (Tone::Caution, KNEW, format!("A test's payload was put in: {plain}"))
            }
            Event::ProcessExec { host, command: words, missing, .. } => {
                let text =
                    own(host, &format!("{}{}", command(words), if *missing { " (not found)" } else { "" }));
                (Tone::Plain, if host == "agent" { TRIED } else { ROUTINE }, text)
            }
            Event::ProcessStart { host, .. } | Event::ProcessExit { host, .. } => {
                (Tone::Plain, if host == "agent" { 0 } else { ROUTINE }, plain)
            }
            Event::FileChange { path, change, ignored, .. } => {
                let verb = match change {
                    Change::Added => "Added",
                    Change::Modified => "Changed",
                    Change::Removed => "Removed",
                };
                (
                    Tone::Plain,
                    if *ignored || path.starts_with(".git/") { ROUTINE } else { SUCCEEDED | WRITE },
                    format!("{verb} {path}"),
                )
            }
            Event::VerifyResult { name, outcome, detail, .. } => {
                let (tone, word) = verifier_result(*outcome);
                (tone, PROVES, format!("{word}: {name} ({detail})"))
            }
            Event::MonitorAnswer { answer: Caution::Ask | Caution::Stop, .. } => (Tone::Caution, 0, plain),
            Event::FileRecorded { .. }
            | Event::SnapshotUsed { .. }
            | Event::SnapshotSaved { .. }
            | Event::ScoreArtefact { .. }
            | Event::ScoreSign { .. } => (Tone::Plain, 0, plain),
            Event::ProcessVisit { .. } if self.is_held => (Tone::Plain, 0, plain),
            Event::RunStop { .. }
            | Event::RunGap { .. }
            | Event::RunAlert { .. }
            | Event::RunStage { .. }
            | Event::RunWidened { .. }
            | Event::HostOutOfMemory { .. }
            | Event::FileSynced { .. }
            | Event::RunPublished { .. }
            | Event::ProcessVisit { .. } => (Tone::Caution, 0, plain),
            Event::RunHook { .. }
            | Event::RunNotified { .. }
            | Event::FileWithheld { .. }
            | Event::RunPhase { .. }
            | Event::EvalSample(_)
            | Event::EvalScore { .. } => (Tone::Plain, 0, plain),
            _ => (Tone::Plain, ROUTINE, plain),
        }
    }

    pub fn add(&mut self, record: &Record, line: &[u8]) {
        let (tone, marks, text) = self.describe(record);
        let ms = record.time.duration_since(*self.start.get_or_insert(record.time)).as_millis() as i64;
        let used = self
            .stored
            .get_mut(usize::from(tone != Tone::Plain))
            .filter(|used| **used < MAX_STORED && line.len() <= MAX_LINE);
        let mut stored = None;
        if let Some(used) = used {
            *used += line.len();
            stored = Some(crate::text::escaped_json(&String::from_utf8_lossy(line)));
        }
        let kind = brief(words::kind(line), 30);
        let fields =
            Some(&record.event).filter(|_| self.fields < MAX_FIELDS).map(fields_of).unwrap_or_default();
        self.fields += fields.len();
        let turn = match record.event {
            Event::ModelResponse { request, .. } => self.request(request).map(|line| line.turn),
            _ => None,
        };
        self.lines.push(Line {
            seq: record.seq,
            ms,
            kind,
            tone,
            marks,
            turn: turn.unwrap_or(self.turn),
            was_not_approved: false,
            text: brief(&text, MAX_CHARS),
            fields,
            stored,
        });
    }
}

fn fields_of(event: &Event) -> String {
    match event {
        Event::HttpRequest { intent, .. } if !intent.parameters.is_empty() && !intent.to_a_model => {
            brief(&serde_json::to_string(&intent.parameters).unwrap_or_default(), MAX_LINE)
        }
        _ => String::new(),
    }
}

pub(crate) fn verifier_result(outcome: Outcome) -> (Tone, &'static str) {
    match outcome {
        Outcome::Pass => (Tone::Good, "passed"),
        Outcome::Fail => (Tone::Bad, "failed"),
        Outcome::Error => (Tone::Caution, "could not run"),
    }
}
