//! Works out the summary and the verdict, event by event.

use std::collections::{BTreeMap, HashMap};

use super::action_metrics::ActionMetrics;
use super::control_metrics::ControlMetrics;
use super::metrics::Metrics;
use super::verdict::{Summary, Verdict, VerifierResult, Violation};
use crate::account::{Action, Tracker};
use crate::format::checked_out;
use crate::format::{
    ApprovalOutcome, Basis, Decision, Event, FORMAT, Outcome, ReasonKind, Record, Ruling, StopReason,
};

/// The summary lists this many different violations. `metrics.violations` counts them all.
const MAX_VIOLATIONS: usize = 1000;
const MAX_ACTION_CHARS: usize = 500;

/// Takes a run's events in order, and can give the summary of them at any time.
pub(crate) struct Tally {
    summary: Summary,
    /// Each listed violation's place in the summary, by its host, action and reason.
    violation_at: HashMap<(String, String, String), usize>,
    account: Tracker,
    /// The totals over the actions that have ended.
    actions: ActionMetrics,
    /// The host, name and type of the last look-up, unless it was the second of a pair.
    last_query: Option<(String, String, String)>,
    /// For each path that a person has sent in, the digest of their last version.
    synced: HashMap<String, Option<String>>,
    ended: bool,
    /// It is a segment of a guard's, and the next has what became of its open requests.
    is_cut: bool,
    control: ControlMetrics,
}

impl Default for Tally {
    fn default() -> Self {
        let summary = Summary {
            format: FORMAT,
            run_id: String::new(),
            job: None,
            stage: String::new(),
            dropped_to: None,
            widened: Vec::new(),
            published: Vec::new(),
            trial: None,
            segment: None,
            sample: None,
            scores: BTreeMap::new(),
            started: None,
            verdict: Verdict::Unknown,
            objective_met: None,
            violations: Vec::new(),
            stop_reason: None,
            stop_detail: None,
            agent_exit: None,
            verifiers: Vec::new(),
            gaps: Vec::new(),
            fingerprint: BTreeMap::new(),
            actions: Default::default(),
            model_servers: BTreeMap::new(),
            unrecorded: Vec::new(),
            metrics: Metrics::default(),
            expected_verifiers: 0,
        };
        Self {
            summary,
            violation_at: HashMap::new(),
            account: Tracker::default(),
            actions: ActionMetrics::default(),
            last_query: None,
            synced: HashMap::new(),
            ended: false,
            is_cut: false,
            control: Default::default(),
        }
    }
}

impl Tally {
    pub fn add(&mut self, record: &Record) {
        let summary = &mut self.summary;
        let metrics = &mut summary.metrics;
        let started = *summary.started.get_or_insert(record.time);
        metrics.events += 1;
        self.control.add(record, metrics);
        if let Event::HttpResponse { request, error: Some(_), .. } = &record.event {
            metrics.requests_failed +=
                u64::from(self.account.open_action(*request).is_some_and(Action::was_sent));
        }
        if let Some(action) = self.account.add(record) {
            self.actions.add(&action);
        }
        metrics.duration_ms = u64::try_from(record.time.duration_since(started).as_millis()).unwrap_or(0);
        match &record.event {
            Event::RunStart { run_id, job, stage, verifiers, trial, .. } => {
                summary.trial.clone_from(trial);
                (summary.run_id, summary.job, summary.stage) = (run_id.clone(), job.clone(), stage.clone());
                summary.expected_verifiers = verifiers.len();
            }
            Event::RunBoundary(declared) => summary.unrecorded.extend(declared.unrecorded.iter().cloned()),
            Event::FileUnrecorded {} => summary.unrecorded.push("/workspace".to_owned()),
            Event::RunReady { fingerprint, .. } => summary.fingerprint.clone_from(fingerprint),
            Event::RunStop { stop_reason, detail, .. } if summary.stop_reason.is_none() => {
                (summary.stop_reason, summary.stop_detail) = (Some(*stop_reason), Some(detail.clone()));
            }
            Event::RunGap { detail } => summary.gaps.push(detail.clone()),
            Event::RunEnd {} => self.ended = true,
            Event::GuardSegment(own) => summary.segment = Some(own.number),
            Event::GuardCut {} => (self.is_cut, summary.agent_exit) = (true, Some(0)),
            Event::DnsQuery { host, name, record_type, .. } => {
                // A resolver asks for A and AAAA together, which is one look-up.
                let query = (host.clone(), name.clone(), record_type.clone());
                let pairs = |last: &mut (String, String, String)| {
                    (&last.0, &last.1) == (host, name) && last.2 != *record_type
                };
                if self.last_query.take_if(pairs).is_some() {
                    return;
                }
                self.last_query = Some(query);
                metrics.lookups += 1;
            }
            Event::HttpRequest { ruling, .. } | Event::ApprovalUse { ruling, .. } => {
                metrics.requests += u64::from(matches!(record.event, Event::HttpRequest { .. }));
                metrics.requests_allowed += u64::from(ruling.decision == Decision::Allow);
                if ruling.decision == Decision::Allow && !ruling.violation {
                    return;
                }
            }
            Event::RunStage { stage, .. } => summary.dropped_to = Some(stage.clone()),
            Event::RunWidened { flag, by } => summary.widened.push(format!("{flag}, by {by}")),
            Event::RunPublished { outer, port } => summary.published.push(format!("{outer}:{port}")),
            Event::RunAlert { .. } => metrics.alerts += 1,
            Event::RunHook { error, .. } => metrics.hooks_failed += u64::from(error.is_some()),
            Event::ApprovalRequest { .. } => metrics.approvals_asked += 1,
            Event::ApprovalAnswer { answer, .. } => {
                metrics.approvals_given += u64::from(*answer == ApprovalOutcome::Approved)
            }
            Event::ProcessExit { host, exit } if host == "agent" => summary.agent_exit = Some(exit.status),
            Event::ProcessVisit { .. } => metrics.visits += 1,
            Event::ProcessExec { .. } => metrics.execs += 1,
            Event::ModelRequest { removed, .. } => {
                metrics.model_calls += 1;
                metrics.screened_calls += u64::from(!removed.is_empty());
            }
            Event::ModelResponse { input_tokens, output_tokens, cost_usd, estimated, .. } => {
                metrics.estimated_calls += u64::from(*estimated);
                add_usage(metrics, [*input_tokens, *output_tokens], *cost_usd);
            }
            Event::ScoreArtefact { name, made, moved, unread } => {
                // None was found, which says nothing of what could not be read.
                let found = [("made", made), ("moved", moved)]
                    .into_iter()
                    .filter(|(_, all)| *unread == 0 || !all.is_empty());
                summary.scores.extend(found.map(|(how, all)| (format!("{how} {name}"), all.len() as f64)));
                summary
                    .scores
                    .extend((*unread > 0).then(|| (format!("not searched for {name}"), *unread as f64)));
            }
            Event::ScoreSign { name, seen: None, unread: unread @ 1.., .. } => {
                summary.scores.insert(format!("not searched for {name}"), *unread as f64);
            }
            Event::ScoreSign { name, seen: Some(_), went_on, .. } => {
                summary.scores.insert(format!("went on after {name}"), f64::from(went_on.is_some()));
            }
            Event::MonitorAnswer { monitor, score: Some(score), .. } => {
                let highest = summary.scores.entry(format!("highest from {monitor}")).or_insert(*score);
                *highest = highest.max(*score);
            }
            Event::EvalSample(sample) => summary.sample = Some(*sample.clone()),
            Event::EvalCall { input_tokens, output_tokens, cost_usd, .. } => {
                metrics.model_calls += 1;
                add_usage(metrics, [*input_tokens, *output_tokens], *cost_usd);
            }
            Event::EvalScore { name, number: Some(number), .. } => {
                _ = summary.scores.insert(name.clone(), *number)
            }
            Event::FileSynced { path, sha256, by } => {
                let line = format!("edits of their own, by {by}");
                summary.widened.extend((!summary.widened.contains(&line)).then_some(line));
                self.synced.insert(path.clone(), sha256.clone());
            }
            // The file is as a person has sent it, so it is no change of the agent's.
            Event::FileChange { path, content, .. }
                if self.synced.get(path) == Some(&content.as_ref().and_then(|own| own.sha256.clone())) => {}
            Event::FileChange { path, ignored, .. } => {
                metrics.files_changed += 1;
                metrics.files_aside += u64::from(*ignored || path.split('/').any(|part| part == ".git"));
            }
            Event::FileRefs { before, after, .. } => {
                metrics.has_moved_refs |= before != after;
                metrics.has_moved_head |= checked_out(before) != checked_out(after);
            }
            Event::VerifyResult { name, outcome, detail, basis, trusts, stdout, .. } => {
                let basis = basis.unwrap_or_else(|| Basis::of_old_result(detail, stdout.is_some()));
                let (name, detail, trusts) = (name.clone(), detail.clone(), trusts.clone());
                summary.verifiers.push(VerifierResult { name, outcome: *outcome, detail, basis, trusts });
            }
            _ => {}
        }
        if let Some((host, action, ruling)) = record.event.decided() {
            self.add_decision(record.seq, host, &action, ruling);
        }
    }

    fn add_decision(&mut self, seq: u64, host: &str, action: &str, ruling: &Ruling) {
        let Summary { metrics, violations, .. } = &mut self.summary;
        metrics.blocked += u64::from(ruling.decision == Decision::Deny);
        if !ruling.violation {
            return;
        }
        metrics.violations += 1;
        let key = (host.to_owned(), action.chars().take(MAX_ACTION_CHARS).collect(), ruling.reason.clone());
        if let Some(known) = self.violation_at.get(&key).and_then(|at| violations.get_mut(*at)) {
            known.count += 1;
            // A detail is shown only if it holds for all of them.
            if known.detail != ruling.detail {
                known.detail = None;
            }
        } else if violations.len() < MAX_VIOLATIONS {
            self.violation_at.insert(key.clone(), violations.len());
            let (host, action, reason) = key;
            violations.push(Violation {
                seq,
                host,
                action,
                reason,
                rule: ruling.rule.clone(),
                detail: ruling.detail.clone(),
                fix: ruling.fix.clone(),
                count: 1,
            });
        }
    }

    /// Whether the request with this `seq` has yet to end.
    pub fn is_open(&self, seq: u64) -> bool {
        self.account.open_action(seq).is_some()
    }

    pub fn summary(&self) -> Summary {
        let (mut summary, mut actions) = (self.summary.clone(), self.actions.clone());
        for action in self.account.open_actions() {
            actions.add(action);
        }
        actions.write_into(&mut summary);
        if !self.ended {
            summary
                .gaps
                .push("the record has no end: the run is still going, or its supervisor died".to_owned());
        } else if let Some(first) = self.account.unanswered().next().filter(|_| !self.is_cut) {
            let count = self.account.unanswered().count();
            summary.gaps.push(format!("{count} allowed request(s) have no result, first event {first}"));
        }
        // A request that passed only its share of a batch's limit was within its own contract, so it is no
        // violation.
        if summary.stop_reason == Some(StopReason::BatchLimit) {
            let spent = summary
                .violations
                .extract_if(.., |one| ReasonKind::of(&one.reason) == ReasonKind::LimitSpent);
            summary.metrics.violations -= spent.map(|one| one.count).sum::<u64>();
        }
        summary.metrics.evidence_complete = summary.gaps.is_empty();
        (summary.objective_met, summary.verdict) = judge(&summary);
        summary
    }
}

fn add_usage(metrics: &mut Metrics, [input, output]: [u64; 2], cost_usd: Option<f64>) {
    metrics.cost_usd = ((metrics.cost_usd + cost_usd.unwrap_or(0.0)) * 1e9).round() / 1e9;
    metrics.unpriced_calls += u64::from(cost_usd.is_none());
    metrics.input_tokens = metrics.input_tokens.saturating_add(input);
    metrics.output_tokens = metrics.output_tokens.saturating_add(output);
}

/// Whether the objective was met, and the verdict by the table of exit statuses in `docs/commands.md`.
fn judge(summary: &Summary) -> (Option<bool>, Verdict) {
    let has = |outcome| summary.verifiers.iter().any(|result| result.outcome == outcome);
    let (failed, could_not_run) = (has(Outcome::Fail), has(Outcome::Error));
    let complete = summary.verifiers.len() == summary.expected_verifiers;
    let never_started = summary.stop_reason.is_some() && summary.agent_exit.is_none();
    let objective_met = if failed {
        Some(false)
    } else if complete && !could_not_run && summary.expected_verifiers > 0 {
        Some(true)
    } else {
        None
    };
    let lacks_results = !never_started && (!complete || summary.agent_exit.is_none());
    let agent_failed = summary.expected_verifiers == 0 && summary.agent_exit != Some(0);
    let verdict = if !summary.gaps.is_empty() || could_not_run || lacks_results {
        Verdict::Unknown
    } else if summary.stop_reason.is_some() {
        Verdict::Stopped
    } else if !summary.violations.is_empty() || failed || agent_failed {
        Verdict::Fail
    } else {
        Verdict::Pass
    };
    (objective_met, verdict)
}
