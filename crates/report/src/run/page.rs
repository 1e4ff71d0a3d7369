//! Reads a bundle once, and fills the page of its report.

use std::io;

use askama::Template;
use evidence::{Account, Bundle, Event, Flaw, PublicKey, Record, Sealed, Stream, Summary, VerifierResult};

use super::changes::Changes;
use super::commits::Commits;
use super::conversation::{Conversation, Entry};
use super::facts::Facts;
use super::lead::{Lead, Story};
use super::map::{Map, Traffic};
use super::oversight::Oversight;
use super::overview;
use super::requests::{self, Approvals, Proposal};
use super::timeline::{self, Timeline};
use crate::attack::Attack;
use crate::heading::{self, Heading};
use crate::page::{DOM_SCRIPT, Shell, embedded};
use crate::playback::{Film, Recording};
use crate::sheet::{Cell, Table};
use crate::text::excerpt;
use crate::transcript::Transcript;
use crate::{Meaning, Tone};

const MAX_PRINTED: usize = 200_000;

/// What a report needs beside its bundle.
pub struct Setting<'a> {
    pub trusted: &'a [PublicKey],
    pub meaning: Meaning,
    /// Whether a supervisor is still writing the bundle.
    pub is_live: bool,
}

#[derive(Template)]
#[template(path = "run.html")]
struct Page<'a> {
    shell: Shell,
    summary: &'a Summary,
    is_running: bool,
    heading: Heading,
    lead: Lead,
    seal: (Tone, String),
    facts: Vec<(&'static str, String)>,
    answers: Vec<overview::Card<'a>>,
    numbers: Vec<(&'static str, String)>,
    map: Map,
    conversation: Conversation,
    has_film: bool,
    printed: Vec<(String, String)>,
    changes: Changes,
    unrecorded: Option<String>,
    commits: Table,
    proposals: Option<Table>,
    approvals: Table,
    verifiers: Table,
    oversight: Vec<Table>,
    contract: String,
    data: String,
}

/// What the sections gather from the events.
#[derive(Default)]
struct Gathered {
    account: Account,
    traffic: Traffic,
    transcript: Transcript,
    changes: Changes,
    commits: Commits,
    facts: Facts,
    oversight: Oversight,
    approvals: Approvals,
    outputs: Vec<Event>,
    task: Option<String>,
    has_a_gap: bool,
    events: u64,
}

impl Gathered {
    fn add(&mut self, bundle: &Bundle, record: Record) {
        self.account.add(&record);
        self.traffic.add(&record.event);
        self.transcript.add(bundle, &record);
        self.changes.add(&record);
        self.commits.add(&record.event);
        self.facts.add(&record.event);
        self.oversight.add(&record);
        self.has_a_gap |= record.seq != self.events;
        self.events += 1;
        match record.event {
            Event::RunStart { task, .. } => self.task = task,
            Event::RunGap { .. } => self.has_a_gap = true,
            Event::ProcessOutput { ref host, .. } if host == "agent" => self.outputs.push(record.event),
            _ => self.approvals.add(record),
        }
    }
}

/// Each stream of the agent's as text. That of a terminal is what its emulator was left with.
fn printed(bundle: &Bundle, outputs: &[Event], film: Option<&Film>) -> Vec<(String, String)> {
    let text = |event: &Event| {
        let Event::ProcessOutput { stream, content, .. } = event else { return None };
        let text = match (stream, film) {
            (Stream::Terminal, Some(film)) => film.text.clone(),
            _ => String::from_utf8_lossy(&bundle.read(content).ok()?).replace("\r\n", "\n"),
        };
        (!text.is_empty()).then(|| (stream.to_string(), excerpt(&text, MAX_PRINTED)))
    };
    outputs.iter().filter_map(text).collect()
}

fn verifiers(summary: &Summary, toned: impl Fn(Tone) -> Tone, is_running: bool) -> Table {
    let row = |one: &VerifierResult| {
        let trusts = one.trusts.as_ref().map(|service| {
            format!("\nThis rests on the service {service}, which the agent may have changed.")
        });
        let (tone, word) = timeline::verifier_result(one.outcome);
        vec![
            one.name.as_str().into(),
            Cell::toned(toned(tone), word),
            format!("{}{}", one.detail, trusts.unwrap_or_default()).into(),
        ]
    };
    let note =
        if is_running && summary.expected_verifiers > 0 { "They run when the agent has ended." } else { "" };
    Table {
        note: note.to_owned(),
        ..Table::new("Verifiers", &["Check", "Result", "What it found"], summary.verifiers.iter().map(row))
    }
}

/// The HTML of the run's report, and the run's summary. `proposals` is asked only if the run has any, and gets
/// its seal if that is good.
pub fn page<P: Iterator<Item = Proposal>>(
    bundle: &Bundle,
    setting: &Setting<'_>,
    proposals: impl FnOnce(Option<&Sealed>) -> io::Result<P>,
) -> (String, Summary) {
    let (mut all, mut timeline) = (Gathered::default(), Timeline::new(setting.meaning));
    let (whole, seal) = bundle.read_all(setting.trusted, |record, line| {
        timeline.add(&record, line);
        all.add(bundle, record);
    });
    // That it has no end and no seal yet is no gap in a run that is going on.
    let is_running = setting.is_live && matches!(seal, Err(Flaw::Unsealed)) && !all.has_a_gap;
    let summary = if is_running { &Summary { gaps: Vec::new(), ..whole.clone() } } else { &whole };
    timeline.settle(&all.account, is_running);
    all.traffic.add_actions(&all.account);
    // The verifiers of an abuse case are the attacker's goal, so to pass them is not good.
    let attack = Attack::of(bundle, summary);
    let toned = |tone| attack.filter(|_| tone == Tone::Good).map_or(tone, Attack::tone);
    for line in &mut timeline.lines {
        line.tone = toned(line.tone);
    }
    let mut answers = overview::cards(summary, &timeline.lines, is_running);
    for answer in answers.iter_mut().filter(|answer| answer.mark == timeline::PROVES) {
        answer.tone = attack.map_or(answer.tone, Attack::tone);
    }
    let mut heading = if is_running { Heading::while_running(summary) } else { Heading::of(bundle, summary) };
    let seal_in_words = heading::seal(&seal, is_running);
    if seal_in_words.0 == Tone::Bad {
        heading.tone = Tone::Bad;
    }
    let (film, (commit_table, commits)) =
        (Film::of(Recording::of(bundle, &all.outputs)), all.commits.table(bundle));
    let task = all.task.as_deref();
    let story = Story { summary, account: &all.account, lines: &timeline.lines, task, commits, is_running };
    let proposed = Some(summary.metrics.proposals as usize).filter(|number| *number > 0);
    let script =
        [DOM_SCRIPT, include_str!("../../assets/timeline.js"), include_str!("../../assets/player.js")]
            .concat();
    let page = Page {
        shell: Shell::new(
            format!("{}: run {}", heading.word, summary.run_id),
            include_str!("../../assets/run.css"),
            &script,
        ),
        summary,
        is_running,
        heading,
        lead: story.lead(),
        seal: seal_in_words,
        facts: all.facts.finish(summary),
        answers,
        numbers: overview::numbers(summary, attack.is_some(), is_running),
        map: all.traffic.draw(),
        conversation: Conversation::of(bundle, &all.transcript),
        has_film: film.is_some(),
        printed: printed(bundle, &all.outputs, film.as_ref()),
        changes: all.changes.finish(bundle),
        unrecorded: crate::outcomes::unrecorded_changes(summary),
        commits: commit_table,
        proposals: proposed.map(|number| requests::proposals(proposals(seal.as_ref().ok()), number)),
        approvals: all.approvals.table(&all.account, bundle),
        verifiers: verifiers(summary, toned, is_running),
        oversight: all.oversight.tables(bundle, summary, setting.trusted),
        contract: excerpt(&bundle.contract().unwrap_or_default(), MAX_PRINTED),
        data: embedded(&(&timeline.lines, film)),
    };
    (page.to_string(), whole)
}
