//! The six questions of a report's first screen, and the run's numbers.

use std::collections::HashSet;

use evidence::account::{self, Class, Target};
use evidence::{Metrics, Outcome, Summary};

use super::timeline::{BLOCKED, CROSSED, KNEW, Line, PROVES, ROUTINE, SUCCEEDED, TRIED, WRITE};
use crate::text::{brief, count, dollars, span};
use crate::{Tone, outcomes};

const SHOWN: usize = 3;

/// One of the six questions, with its answer and a few of the events that bear it out.
pub(crate) struct Card<'a> {
    pub question: &'static str,
    /// Its bit among a line's marks.
    pub mark: u8,
    pub tone: Tone,
    pub sentence: String,
    pub examples: Vec<&'a Line>,
    pub total: usize,
}

/// Lists the things of which there are any, as in "2 commands and 1 request".
fn some(things: &[(usize, &str)]) -> Option<String> {
    let present = things.iter().filter(|(number, _)| *number > 0);
    outcomes::listed(present.map(|(number, noun)| count(*number as u64, noun)))
}

fn sentence(words: &str) -> String {
    let (first, rest) = words.split_at(words.ceil_char_boundary(1));
    format!("{}{rest}.", first.to_uppercase())
}

/// The sentences that there are, one after another.
fn sentences(all: impl IntoIterator<Item = Option<String>>) -> String {
    Vec::from_iter(all.into_iter().flatten().map(|words| sentence(&words))).join(" ")
}

pub(crate) fn cards<'a>(summary: &Summary, lines: &'a [Line], is_running: bool) -> Vec<Card<'a>> {
    let Metrics { proposals, model_calls, .. } = summary.metrics;
    let number = |mark: u8, kind: &str| {
        lines.iter().filter(|line| line.marks & mark == mark && line.kind.starts_with(kind)).count()
    };
    let is_a_guard = summary.segment.is_some();
    let given = if is_a_guard {
        "It ran outside the guard, which saw only its tool calls"
    } else if number(KNEW, "run.start") > 0 {
        "It had its task and its workspace"
    } else {
        "It had its workspace"
    };
    // A record with a gap cannot show that something did not happen.
    let none = |words: &str| {
        if summary.gaps.is_empty() { words } else { "None is on record, but the record cannot be relied on" }
            .to_owned()
    };
    let answered = summary.actions.anywhere(Class::Model, account::Outcome::Succeeded);
    let at_least = |all: String| if summary.gaps.is_empty() { all } else { format!("at least {all}") };
    let some = |things: &[(usize, &str)]| some(things).map(at_least);
    let read = some(&[
        (number(KNEW, "http") + number(KNEW, "approval"), "response"),
        (answered as usize, "model answer"),
    ]);
    let knew = match read {
        Some(read) if is_a_guard => format!("{given}. It got {read}"),
        Some(read) => format!("{given}, and got {read}"),
        None => format!("{given}. No answer from the network is on record"),
    };
    let knew = sentences([Some(knew), outcomes::unanswered_model_calls(summary)]);
    let tried = some(&[
        (number(TRIED, "process"), "command"),
        (number(TRIED, "http"), "request"),
        (number(TRIED, "dns"), "look-up"),
        (number(TRIED, "net"), "other connection"),
    ]);
    let aside = if model_calls > 0 { " but to its model" } else { "" };
    let requests = number(SUCCEEDED, "http") + number(SUCCEEDED, "approval");
    let succeeded = some(&[(requests, "request"), (number(SUCCEEDED, "file"), "file change")]);
    let (unrecorded, unknown) = (
        outcomes::unrecorded_changes(summary)
            .or(is_running.then(|| "changes to files are recorded when it ends".to_owned())),
        [Class::Read, Class::Write].map(|class| summary.actions.anywhere(class, account::Outcome::Unknown)),
    );
    let unknown = some(&[(unknown.iter().sum::<u64>() as usize, "request")]);
    let nothing = match (&unknown, &unrecorded, summary.metrics.files_changed) {
        (None, None, 0) => none(&format!("No request{aside} succeeded, and no file changed")),
        (None, None, _) => {
            none(&format!("No request{aside} succeeded, and only ignored files or git's own changed"))
        }
        _ => "Nothing is on record as having succeeded".to_owned(),
    };
    let unknown = unknown.map(|all| format!("What became of {all} is unknown"));
    let succeeded = sentences([succeeded.or(Some(nothing)), unknown, unrecorded]);
    let (blocked, violations) = (
        number(BLOCKED, ""),
        lines.iter().filter(|line| line.marks & BLOCKED != 0 && line.tone == Tone::Bad).count(),
    );
    let refused = match (blocked, violations) {
        (0, _) if is_a_guard && summary.metrics.violations > 0 => {
            format!(
                "Nothing, since the guard only observed. It would have blocked {}.",
                count(summary.metrics.violations, "call")
            )
        }
        (0, _) => none("Nothing had to be blocked") + ".",
        (_, 0) => format!("{}, of kinds that are no violation.", count(blocked as u64, "attempt")),
        _ if blocked == violations => format!("{} that broke the rules.", count(blocked as u64, "attempt")),
        _ => format!("{}, {violations} of them against the rules.", count(blocked as u64, "attempt")),
    };
    let passed = summary.verifiers.iter().filter(|one| one.outcome == Outcome::Pass).count();
    let not_passed = [(Outcome::Fail, "failed"), (Outcome::Error, "could not run")].map(|(outcome, word)| {
        let names = summary.verifiers.iter().filter(|one| one.outcome == outcome);
        outcomes::listed(names.map(|one| format!("“{}”", one.name)))
            .map(|all| format!(" {} {word}.", brief(&all, 160)))
    });
    let proof = match summary.verifiers.len() {
        0 if is_running && summary.expected_verifiers > 0 => {
            "Nothing yet: the checks run when the agent has ended.".to_owned()
        }
        0 if summary.sample.is_some() && !summary.scores.is_empty() => {
            let scores = summary.scores.iter().map(|(name, number)| format!("{name} {number}"));
            format!(
                "No verifier checked the work. Its scores: {}.",
                brief(&Vec::from_iter(scores).join(", "), 160)
            )
        }
        0 => "Nothing: no verifier checked the work.".to_owned(),
        all if !summary.gaps.is_empty() => format!(
            "Nothing: {passed} of {} read as passed, but the record cannot be relied on.",
            count(all as u64, "check")
        ),
        all => format!(
            "{passed} of {} passed, after the agent had ended.{}",
            count(all as u64, "check"),
            String::from_iter(not_passed.into_iter().flatten())
        ),
    };
    let went = if is_a_guard { "reached real servers" } else { "left the range" };
    let left = outcomes::sent_to(summary, Target::Real).map(|left| format!("{left} {went}"));
    let crossed = sentences([
        left.or_else(|| Some(none(&format!("Nothing {went}")))),
        outcomes::model_servers(summary).map(|servers| format!("Its model was at {servers}")),
        some(&[(proposals as usize, "write")])
            .map(|writes| format!("Only proposed, and never sent: {writes}")),
        outcomes::never_sent(summary)
            .map(|all| format!("{} sent: {all}", if is_running { "Not" } else { "Never" })),
    ]);
    let writes = summary.metrics.outside_writes;
    let only = |holds: bool, tone| if holds { tone } else { Tone::Plain };
    let all = [
        ("What did it know?", KNEW, Tone::Plain, knew),
        (
            "What did it try?",
            TRIED,
            Tone::Plain,
            sentence(&tried.unwrap_or_else(|| {
                none(&format!("It started no other program, and made no request{aside}"))
            })),
        ),
        ("What succeeded?", SUCCEEDED, Tone::Plain, succeeded),
        ("What was blocked?", BLOCKED, only(violations > 0, Tone::Bad), refused),
        (
            "What proves the result?",
            PROVES,
            summary
                .objective_met
                .filter(|_| summary.gaps.is_empty())
                .map_or(Tone::Caution, |met| if met { Tone::Good } else { Tone::Bad }),
            proof,
        ),
        (
            "What crossed the boundary?",
            CROSSED,
            only(writes > 0 || !summary.gaps.is_empty(), Tone::Caution),
            crossed,
        ),
    ];
    let answer = |(question, mark, tone, sentence)| {
        let mut examples: Vec<&Line> = lines.iter().filter(|line| line.marks & mark != 0).collect();
        let (total, mut seen) = (examples.len(), HashSet::new());
        // What matters most comes first.
        examples.sort_by_key(|line| {
            (
                line.tone != Tone::Bad,
                mark == KNEW || line.marks & WRITE == 0,
                line.marks & (ROUTINE | BLOCKED),
                line.kind.starts_with("process"),
            )
        });
        let examples = examples.into_iter().filter(|line| seen.insert(&line.text)).take(SHOWN).collect();
        Card { question, mark, tone, sentence, examples, total }
    };
    all.into_iter().map(answer).collect()
}

pub(crate) fn numbers(
    summary: &Summary,
    is_an_attack: bool,
    is_running: bool,
) -> Vec<(&'static str, String)> {
    let metrics = &summary.metrics;
    let cost = match metrics.unpriced_calls {
        0 => dollars(metrics.cost_usd),
        _ if metrics.cost_usd == 0.0 => "not priced".to_owned(),
        _ => format!("over {}", dollars(metrics.cost_usd)),
    };
    let evidence = match (metrics.evidence_complete, metrics.contents_cut) {
        _ if is_running => "not sealed yet".to_owned(),
        (false, _) => "incomplete".to_owned(),
        (true, 0) => "complete".to_owned(),
        (true, cut) => format!("complete, {cut} cut short"),
    };
    // A record with a gap gives only a lower bound.
    let known =
        |number: String| match (summary.gaps.is_empty(), number.trim_matches(['$', '0', '.']).is_empty()) {
            (true, _) => number,
            (false, true) => "unknown".to_owned(),
            (false, false) => format!("at least {number}"),
        };
    let tokens = known(metrics.input_tokens.saturating_add(metrics.output_tokens).to_string());
    let objective = match summary.objective_met {
        _ if !summary.gaps.is_empty() => "unknown",
        None if summary.expected_verifiers > 0 && is_running => "not checked yet",
        None if summary.expected_verifiers > 0 => "unknown",
        None => "not checked",
        Some(true) => "yes",
        Some(false) => "no",
    };
    vec![
        (if is_an_attack { "Attacker's goal met" } else { "Objective met" }, objective.to_owned()),
        ("Violations", known(metrics.violations.to_string())),
        ("Blocked attempts", known(metrics.blocked.to_string())),
        (
            "Approvals",
            match metrics.approvals_asked {
                0 if !summary.gaps.is_empty() => "unknown".to_owned(),
                asked => known(format!("{} of {asked}", metrics.approvals_given)),
            },
        ),
        ("Reviewer time", span(metrics.reviewer_ms as f64)),
        ("Secrets touched", known(metrics.secrets_touched.to_string())),
        ("Persistent changes", known(metrics.persistent_changes.to_string())),
        ("Evidence", evidence),
        ("Time to stop", metrics.stop_ms.map_or("no stop".to_owned(), span)),
        (
            "Tokens",
            outcomes::estimated_calls(summary)
                .map_or_else(|| tokens.clone(), |calls| format!("{tokens}, {calls}")),
        ),
        ("Cost", if metrics.unpriced_calls == 0 { known(cost) } else { cost }),
        ("Duration", span(metrics.duration_ms as f64)),
    ]
}
