//! Reads a bundle once, and fills the page of its report.

use askama::Template;
use evidence::{Account, Bundle, Event, Flaw, PublicKey, Record, Summary, Verdict};

use super::{approvals, changes, conversation, map, overview, timeline};
use crate::attack::Attack;
use crate::page::{Shell, embedded};
use crate::playback::{Film, Recording};
use crate::sheet::{Cell, Table};
use crate::text::{brief, count, excerpt};
use crate::{Meaning, Tone, words};

const MAX_PRINTED: usize = 200_000;

#[derive(Template)]
#[template(path = "run.html")]
struct Page<'a> {
    shell: Shell,
    summary: &'a Summary,
    tone: Tone,
    verdict: &'static str,
    headline: String,
    seal: (Tone, String),
    facts: Vec<(&'static str, String)>,
    answers: Vec<overview::Card<'a>>,
    numbers: Vec<(&'static str, String)>,
    map: map::Map,
    conversation: conversation::Conversation,
    has_film: bool,
    printed: Vec<(String, String)>,
    changes: changes::Changes,
    unrecorded: Option<String>,
    approvals: Table,
    verifiers: Table,
    contract: String,
    data: String,
}

/// What is gathered from single events.
#[derive(Default)]
struct Notes {
    facts: Vec<(&'static str, String)>,
    outputs: Vec<Event>,
    approvals: approvals::Approvals,
}

impl Notes {
    fn add(&mut self, Record { seq, event, .. }: Record) {
        let mut fact = |name, value: Option<String>| {
            let is_new = !self.facts.iter().any(|(known, _)| *known == name);
            self.facts.extend(value.filter(|_| is_new).map(|value| (name, brief(&value, 100))));
        };
        match event {
            Event::RunStart { owner, replay, trial, .. } => {
                fact("Owner", owner);
                fact(
                    "Part of",
                    trial.map(|kind| format!("a {kind}")).or(replay.then(|| "a replay".to_owned())),
                );
            }
            Event::RunBoundary(declared) => {
                fact("Model", declared.has_a_scripted_model().then(|| "played by a script".to_owned()))
            }
            Event::RunReady { isolation, .. } => fact("Isolation", Some(isolation)),
            Event::ProcessStart { host, command, .. } if host == "agent" => {
                fact("Agent", Some(crate::compare::harness(&command)))
            }
            Event::ModelResponse { model, .. } => fact("Model", model),
            Event::ProcessOutput { ref host, .. } if host == "agent" => self.outputs.push(event),
            Event::ApprovalRequest { approval, .. } => self.approvals.add(seq, *approval),
            _ => {}
        }
    }
}

pub(crate) fn verdict_word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "Passed",
        Verdict::Fail => "Failed",
        Verdict::Stopped => "Stopped",
        Verdict::Unknown => "Unknown",
    }
}

/// The HTML of the run's report, and the run's summary.
pub fn page(bundle: &Bundle, trusted: &[PublicKey], meaning: Meaning) -> (String, Summary) {
    let (mut timeline, mut traffic, mut notes) =
        (timeline::Timeline::new(meaning), map::Traffic::default(), Notes::default());
    let (mut conversation, mut changes) =
        (conversation::Conversation::default(), changes::Changes::default());
    let mut account = Account::default();
    let (summary, seal) = bundle.read_all(trusted, |record, line| {
        account.add(&record);
        timeline.add(&record, line);
        traffic.add(&record.event);
        conversation.add(bundle, &record);
        changes.add(&record);
        notes.add(record);
    });
    timeline.settle(&account);
    traffic.add_actions(&account);
    // The verifiers of an abuse case are the attacker's goal, so to pass them is not good.
    let attack = Attack::of(bundle, &summary);
    let toned = |tone| attack.filter(|_| tone == Tone::Good).map_or(tone, Attack::tone);
    for line in &mut timeline.lines {
        line.tone = toned(line.tone);
    }
    let mut answers = overview::cards(&summary, &timeline.lines);
    for answer in answers.iter_mut().filter(|answer| answer.mark == timeline::PROVES) {
        answer.tone = attack.map_or(answer.tone, Attack::tone);
    }
    let verdict = attack.map_or(verdict_word(summary.verdict), Attack::word);
    let short = |digest: &str| digest.chars().take(12).collect::<String>();
    let seal = match seal {
        Ok(sealed) => (
            Tone::Good,
            format!(
                "The evidence is sealed and unchanged. Seal {}, by the trusted key {}.",
                short(&sealed.seal),
                short(&sealed.key_id)
            ),
        ),
        Err(Flaw::Unsealed) => {
            (Tone::Caution, "The evidence is not sealed: the run is still going, or was cut off.".to_owned())
        }
        Err(Flaw::UntrustedKey(key)) => (
            Tone::Caution,
            format!(
                "The evidence is sealed with the key {}, which is not trusted here. Nothing below is proven.",
                short(&key)
            ),
        ),
        Err(flaw) => {
            (Tone::Bad, format!("The evidence fails its seal: {flaw}. Nothing below can be relied on."))
        }
    };
    let film = Film::of(Recording::of(bundle, &notes.outputs));
    let printed = |event: &Event| match event {
        Event::ProcessOutput { stream, content, .. } if content.size > 0 => Some((
            stream.to_string(),
            excerpt(&String::from_utf8_lossy(&bundle.read(content).ok()?).replace("\r\n", "\n"), MAX_PRINTED),
        )),
        _ => None,
    };
    let verifier = |one: &evidence::VerifierResult| {
        let trusts = one
            .trusts
            .as_ref()
            .map(|service| {
                format!("\nThis rests on the service {service}, which the agent may have changed.")
            })
            .unwrap_or_default();
        vec![
            one.name.as_str().into(),
            Cell::toned(toned(timeline::verifier_tone(one.outcome)), one.outcome),
            format!("{}{trusts}", one.detail).into(),
        ]
    };
    let stage = summary
        .dropped_to
        .as_ref()
        .map_or(summary.stage.clone(), |later| format!("{}, then {later}", summary.stage));
    let started =
        summary.started.map(|time| time.strftime("%Y-%m-%d %H:%M UTC").to_string()).unwrap_or_default();
    let visits = Some(summary.metrics.visits).filter(|visits| *visits > 0);
    let visits = visits.map(|visits| {
        (
            "From outside",
            format!("{} ran here, and what came of that counts as the agent's", count(visits, "command")),
        )
    });
    let page = Page {
        shell: Shell::new(
            format!("{verdict}: run {}", summary.run_id),
            concat!(include_str!("../../assets/dom.js"), include_str!("../../assets/run.js")),
        ),
        summary: &summary,
        tone: if seal.0 == Tone::Bad {
            Tone::Bad
        } else {
            attack.map_or(summary.verdict.into(), Attack::tone)
        },
        verdict,
        headline: attack.map_or_else(|| words::headline(&summary), |attack| attack.headline().to_owned()),
        seal,
        facts: [
            vec![("Run", summary.run_id.clone()), ("Started", started), ("Stage", stage)],
            notes.facts,
            Vec::from_iter(visits),
            Vec::from_iter(
                (!summary.widened.is_empty()).then(|| ("Added in mid-run", summary.widened.join("; "))),
            ),
            Vec::from_iter(
                (!summary.published.is_empty()).then(|| ("Published ports", summary.published.join(", "))),
            ),
        ]
        .concat(),
        answers,
        numbers: overview::numbers(&summary, attack.is_some()),
        map: traffic.draw(),
        conversation,
        has_film: film.is_some(),
        printed: notes.outputs.iter().filter_map(printed).collect(),
        changes: changes.finish(bundle),
        unrecorded: crate::outcomes::unrecorded_changes(&summary),
        approvals: notes.approvals.table(&account, bundle),
        verifiers: Table::new(
            "Verifiers",
            &["Check", "Result", "What it found"],
            summary.verifiers.iter().map(verifier),
        ),
        contract: excerpt(&bundle.contract().unwrap_or_default(), MAX_PRINTED),
        data: embedded(&(&timeline.lines, film)),
    };
    (page.to_string(), summary)
}
