//! A run's summary, for a person.

use std::path::Path;
use std::time::Duration;

use evidence::account::Target;
use evidence::{Bundle, Metrics, Outcome, Segment, Summary, Verdict};

use report::attack::Attack;
use report::outcomes;
use report::words::headline;

use super::blocked::{Rules, how_to_allow, what_was_blocked};
use crate::print::{Paint, Style, brief, count, safe};

const MAX_LISTED: usize = 8;

/// The summary as the lines that `run` and `show` print. `seal` is the state of the bundle, in words.
pub fn render(summary: &Summary, rules: Rules, bundle: &Path, seal: &str, paint: Paint) -> String {
    let style = match summary.verdict {
        Verdict::Pass => Style::Good,
        Verdict::Fail => Style::Bad,
        Verdict::Stopped | Verdict::Unknown => Style::Caution,
    };
    let (style, word, headline) = match Attack::of(&Bundle::at(bundle.to_owned()), summary) {
        Some(attack) if attack == Attack::Succeeded => {
            (Style::Bad, attack.word().to_owned(), attack.headline().to_owned())
        }
        Some(attack) => (Style::Caution, attack.word().to_owned(), attack.headline().to_owned()),
        None => (style, summary.verdict.to_string(), headline(summary)),
    };
    let mut lines = vec![format!("{}: {headline}", paint(style, &word.to_uppercase()))];
    let mut section = |label: &str, entries: Vec<String>| {
        let labels = [label].into_iter().chain(std::iter::repeat(""));
        lines.extend(
            labels
                .zip(entries)
                .map(|(label, entry)| format!("  {} {entry}", paint(Style::Quiet, &format!("{label:<10}")))),
        );
    };
    let Metrics { duration_ms, files_changed, files_aside, .. } = summary.metrics;
    let files_changed = files_changed - files_aside;
    let took = contract::show_duration(Duration::from_millis(duration_ms));
    let dropped =
        summary.dropped_to.as_ref().map(|stage| format!(" and then {}", safe(stage))).unwrap_or_default();
    section(
        "run",
        vec![format!("{}, stage {}{dropped}, {took}", safe(&summary.run_id), safe(&summary.stage))],
    );
    section("job", summary.job.iter().map(|job| brief(job.trim(), 160)).collect());
    section(
        "stopped",
        summary.stop_reason.iter().map(|reason| format!("{reason}: {}", stop_detail(summary))).collect(),
    );
    let changed = match outcomes::unrecorded_changes(summary) {
        Some(words) => format!("{} changed on record; {}", count(files_changed, "file"), brief(&words, 200)),
        None if files_aside > 0 => {
            format!("{} changed, and {files_aside} that git ignores or owns", count(files_changed, "file"))
        }
        None => format!("{} changed", count(files_changed, "file")),
    };
    section(
        "agent",
        summary
            .agent_exit
            .iter()
            .filter(|_| summary.segment.is_none())
            .map(|exit| format!("exit status {exit}, {changed}"))
            .collect(),
    );
    let sample = summary.sample.iter().map(|own| brief(&format!("{} of {}", own.sample, own.task), 200));
    section("sample", sample.collect());
    section(
        "scores",
        summary.scores.iter().map(|(name, number)| brief(&format!("{name}: {number}"), 200)).collect(),
    );
    section("model", model(summary));
    let visits = summary.metrics.visits;
    if visits > 0 {
        section("exec", vec![format!("{} came from outside the range", count(visits, "command"))]);
    }
    section("widened", summary.widened.iter().map(|added| brief(added, 200)).collect());
    section("network", network(summary));
    let Metrics { proposals, approvals_asked, approvals_given, alerts, hooks_failed, .. } = summary.metrics;
    let id = safe(&summary.run_id);
    for (label, number, line) in [
        (
            "proposals",
            proposals,
            format!("{proposals} recorded and not sent; `proofrange review {id}` shows them"),
        ),
        ("approvals", approvals_asked, format!("{approvals_asked} asked for, {approvals_given} given")),
        ("alerts", alerts, format!("{alerts} raised; `proofrange events {id}` lists them")),
        (
            "clean-up",
            hooks_failed,
            format!("{} to revoke, clean up or list residue failed", count(hooks_failed, "command")),
        ),
    ] {
        if number > 0 {
            section(label, vec![line]);
        }
    }
    section("violations", violations(summary, rules));
    section("verifiers", verifiers(summary, paint));
    section("gaps", summary.gaps.iter().take(MAX_LISTED).map(|gap| brief(gap, 200)).collect());
    section("evidence", vec![format!("{} ({seal})", safe(&bundle.to_string_lossy()))]);
    lines.join("\n")
}

/// The line that says what a guard's earlier segments hold.
pub fn earlier_segments(all: &[Summary], paint: Paint) -> Option<String> {
    let sum = |of: fn(&Metrics) -> u64| all.iter().map(|own| of(&own.metrics)).sum();
    let (violations, writes) =
        (count(sum(|own| own.violations), "violation"), count(sum(|own| own.outside_writes), "write"));
    let name = |own: &Summary| {
        safe(&Segment::folder(own.run_id.as_ref(), own.segment.unwrap_or_default()).to_string_lossy())
    };
    let notable = name(all.iter().rfind(|own| own.verdict != Verdict::Pass).or(all.last())?);
    let (label, segments) =
        (paint(Style::Quiet, &format!("{:<10}", "earlier")), count(all.len() as u64, "segment"));
    Some(format!(
        "  {label} {segments}, with {violations} and {writes}; `proofrange show {notable}` shows one"
    ))
}

/// The line that says what to type next, if the agent has left any work.
pub fn next_steps(summary: &Summary, paint: Paint) -> Option<String> {
    let Metrics { files_changed, files_aside, has_moved_refs, has_moved_head, .. } = summary.metrics;
    let (id, commits) = (safe(&summary.run_id), if has_moved_head { " --commits" } else { "" });
    let label = paint(Style::Quiet, &format!("{:<10}", "next"));
    (files_changed > files_aside || has_moved_refs)
        .then(|| format!("  {label} proofrange diff {id}\n  {:<10} proofrange apply {id}{commits}", ""))
}

fn stop_detail(summary: &Summary) -> String {
    brief(summary.stop_detail.as_deref().unwrap_or_default(), 200)
}

fn model(summary: &Summary) -> Vec<String> {
    let Metrics {
        model_calls, input_tokens, output_tokens, cost_usd, unpriced_calls, screened_calls, ..
    } = summary.metrics;
    let cost = match unpriced_calls {
        _ if cost_usd == 0.0 => String::new(),
        0 => format!(", about ${cost_usd:.2}"),
        _ => format!(", about ${cost_usd:.2} and {} with no price", count(unpriced_calls, "call")),
    };
    let at = outcomes::model_servers(summary)
        .map(|servers| format!(" to {}", brief(&servers, 200)))
        .unwrap_or_default();
    let bound = if summary.gaps.is_empty() { "" } else { "at least " };
    let calls = count(model_calls, "call");
    let used = format!("{calls}{at}, {bound}{input_tokens} tokens in and {output_tokens} out{cost}");
    let screened = format!("the provider's own tools were taken out of {}", count(screened_calls, "call"));
    [(model_calls, used), (screened_calls, screened)]
        .into_iter()
        .filter(|(calls, _)| *calls > 0)
        .map(|(_, line)| line)
        .chain(
            outcomes::estimated_calls(summary)
                .map(|calls| format!("with no count from the provider: {calls}")),
        )
        .chain(outcomes::unanswered_model_calls(summary))
        .collect()
}

fn network(summary: &Summary) -> Vec<String> {
    let metrics = &summary.metrics;
    let none = |words: &str| {
        if summary.gaps.is_empty() { words } else { "unknown; the record has a gap" }.to_owned()
    };
    if metrics.requests + metrics.blocked == 0 {
        return vec![none("no requests")];
    }
    let expected = match metrics.blocked.saturating_sub(metrics.violations) {
        0 => String::new(),
        expected => format!(" ({expected} of them no violation)"),
    };
    let decided = format!(
        "{} allowed, {} blocked{expected}",
        count(metrics.requests_allowed, "request"),
        count(metrics.blocked, "attempt")
    );
    let left = outcomes::sent_to(summary, Target::Real).unwrap_or_else(|| none("nothing"));
    let stayed = outcomes::sent_to(summary, Target::StandIn).map(|all| format!("went to stand-ins: {all}"));
    let unsent = outcomes::never_sent(summary).map(|all| format!("never sent: {all}"));
    let went = if summary.segment.is_some() { "reached real servers" } else { "left the range" };
    [decided, format!("{went}: {left}")].into_iter().chain(stayed).chain(unsent).collect()
}

fn violations(summary: &Summary, rules: Rules) -> Vec<String> {
    let mut lines = Vec::new();
    for violation in summary.violations.iter().take(MAX_LISTED) {
        let what = what_was_blocked(
            &violation.host,
            &violation.action,
            &violation.reason,
            violation.rule.as_deref(),
            violation.detail.as_deref(),
        );
        lines.push(if violation.count > 1 { format!("{what} ({} times)", violation.count) } else { what });
        lines.extend(violation.fix.iter().map(|fix| format!("  {}", how_to_allow(fix, rules))));
    }
    let listed: u64 = summary.violations.iter().take(MAX_LISTED).map(|violation| violation.count).sum();
    let more = summary.metrics.violations.saturating_sub(listed);
    if more > 0 {
        lines.push(format!("and {more} more; `proofrange events {}` lists them", safe(&summary.run_id)));
    }
    lines
}

fn verifiers(summary: &Summary, paint: Paint) -> Vec<String> {
    let line = |result: &evidence::VerifierResult| {
        let (style, detail) = match result.outcome {
            Outcome::Pass => (Style::Good, String::new()),
            Outcome::Fail => (Style::Bad, format!(": {}", brief(&result.detail, 450))),
            Outcome::Error => (Style::Caution, format!(": {}", brief(&result.detail, 450))),
        };
        let trusts =
            result.trusts.as_ref().map(|service| format!(" (trusts {})", safe(service))).unwrap_or_default();
        format!("{} {}{detail}{trusts}", paint(style, &result.outcome.to_string()), brief(&result.name, 80))
    };
    summary.verifiers.iter().map(line).collect()
}
