//! The verdict and the summary, as a function of the events.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use serde::Serialize;

use crate::FORMAT;
use crate::parts::{Fix, Ruling};
use crate::status::Status;
use crate::words::{Answer, Decision, Outcome, StopReason, words};
use crate::{Event, Metrics, Record};

/// The summary lists this many different violations. `metrics.violations` counts them all.
const MAX_VIOLATIONS: usize = 1000;
const MAX_ACTION_CHARS: usize = 500;

words!(Verdict {
    Pass = "pass",
    Fail = "fail",
    Stopped = "stopped",
    Unknown = "unknown",
});

#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub format: u32,
    pub run_id: String,
    pub job: Option<String>,
    pub stage: String,
    pub dropped_to: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial: Option<String>,
    pub started: Option<Timestamp>,
    pub verdict: Verdict,
    pub objective_met: Option<bool>,
    pub violations: Vec<Violation>,
    pub stop_reason: Option<StopReason>,
    pub stop_detail: Option<String>,
    pub agent_exit: Option<u8>,
    pub verifiers: Vec<VerifierResult>,
    pub gaps: Vec<String>,
    pub fingerprint: BTreeMap<String, String>,
    pub metrics: Metrics,
}

#[derive(Clone, Debug, Serialize)]
pub struct Violation {
    /// The first event that shows it.
    pub seq: u64,
    pub host: String,
    pub action: String,
    pub reason: String,
    pub rule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<Fix>,
    pub count: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct VerifierResult {
    pub name: String,
    pub outcome: Outcome,
    pub detail: String,
    pub trusts: Option<String>,
}

impl Summary {
    /// Why the run says nothing of its agent, if the range or the model's provider failed in it, or its batch ended it.
    pub fn fault(&self) -> Option<String> {
        use StopReason::{
            BatchLimit, BatchStopped, ContainmentFailed, EvidenceFailed, Infrastructure, StartFailed,
        };
        match self.stop_reason {
            _ if self.verdict == Verdict::Unknown => {
                Some(self.gaps.first().map_or("a verifier could not run", String::as_str).to_owned())
            }
            Some(
                Infrastructure | StartFailed | EvidenceFailed | ContainmentFailed | BatchLimit | BatchStopped,
            ) => self.stop_detail.clone(),
            Some(reason) if self.agent_exit.is_none() && reason != StopReason::Operator => {
                self.stop_detail.clone()
            }
            None if self.metrics.last_model_call_failed
                && self.verdict == Verdict::Fail
                && self.violations.is_empty() =>
            {
                Some("the model's provider failed its last call".to_owned())
            }
            _ => None,
        }
    }

    /// The exit status of `run`.
    pub fn exit_status(&self) -> u8 {
        match (self.verdict, self.agent_exit) {
            (Verdict::Unknown, _) => Status::Unknown.code(),
            (Verdict::Stopped, _) => Status::Stopped.code(),
            (Verdict::Pass, _) => Status::Yes.code(),
            (Verdict::Fail, Some(own @ (1..=122 | 126..)))
                if self.violations.is_empty() && self.verifiers.is_empty() =>
            {
                own
            }
            (Verdict::Fail, _) => Status::No.code(),
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }

    pub(crate) fn with_gap(mut self, gap: &str) -> Self {
        self.verdict = Verdict::Unknown;
        self.metrics.evidence_complete = false;
        self.gaps.push(gap.to_owned());
        self
    }
}

/// A summary in the making.
pub(crate) struct Tally {
    summary: Summary,
    violation_at: HashMap<(String, String, String), usize>,
    expected_verifiers: usize,
    /// Allowed requests whose result has not come.
    unanswered: BTreeSet<u64>,
    /// Its host, name and type.
    last_query: Option<(String, String, String)>,
    ended: bool,
    control: crate::metrics::Control,
}

impl Default for Tally {
    fn default() -> Self {
        let summary = Summary {
            format: FORMAT,
            run_id: String::new(),
            job: None,
            stage: String::new(),
            dropped_to: None,
            trial: None,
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
            metrics: Metrics::default(),
        };
        Self {
            summary,
            violation_at: HashMap::new(),
            expected_verifiers: 0,
            unanswered: BTreeSet::new(),
            last_query: None,
            ended: false,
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
        metrics.duration_ms = u64::try_from(record.time.duration_since(started).as_millis()).unwrap_or(0);
        match &record.event {
            Event::RunStart { run_id, job, stage, verifiers, trial, .. } => {
                summary.trial.clone_from(trial);
                (summary.run_id, summary.job, summary.stage) = (run_id.clone(), job.clone(), stage.clone());
                self.expected_verifiers = verifiers.len();
            }
            Event::RunReady { fingerprint, .. } => summary.fingerprint.clone_from(fingerprint),
            Event::RunStop { stop_reason, detail, .. } if summary.stop_reason.is_none() => {
                (summary.stop_reason, summary.stop_detail) = (Some(*stop_reason), Some(detail.clone()));
            }
            Event::RunGap { detail } => summary.gaps.push(detail.clone()),
            Event::RunEnd {} => self.ended = true,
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
            Event::HttpRequest { ruling, outside, write, .. }
            | Event::ApprovalUse { ruling, outside, write, .. } => {
                let waited =
                    if let Event::ApprovalUse { request, .. } = record.event { Some(request) } else { None };
                metrics.requests += u64::from(waited.is_none());
                metrics.outside_reads += u64::from(*outside && !write);
                metrics.outside_writes += u64::from(*outside && *write);
                metrics.proposals += u64::from(ruling.decision == Decision::Propose);
                if ruling.decision == Decision::Allow {
                    metrics.requests_allowed += 1;
                    self.unanswered.insert(waited.unwrap_or(record.seq));
                    if !ruling.violation {
                        return;
                    }
                }
            }
            Event::RunStage { stage, .. } => summary.dropped_to = Some(stage.clone()),
            Event::RunAlert { .. } => metrics.alerts += 1,
            Event::RunErrand { error, .. } => metrics.errands_failed += u64::from(error.is_some()),
            Event::ApprovalRequest { .. } => metrics.approvals_asked += 1,
            Event::ApprovalAnswer { answer, .. } => {
                metrics.approvals_given += u64::from(*answer == Answer::Approved)
            }
            Event::HttpResponse { request, error, .. } => {
                metrics.requests_failed += u64::from(self.unanswered.remove(request) && error.is_some());
            }
            Event::ProcessExit { host, exit } if host == "agent" => summary.agent_exit = Some(exit.status),
            Event::ProcessVisit { .. } => metrics.visits += 1,
            Event::ProcessExec { .. } => metrics.execs += 1,
            Event::ModelRequest { removed, .. } => {
                metrics.model_calls += 1;
                metrics.screened_calls += u64::from(!removed.is_empty());
            }
            Event::ModelResponse { input_tokens, output_tokens, cost_usd, .. } => {
                metrics.cost_usd = ((metrics.cost_usd + cost_usd.unwrap_or(0.0)) * 1e9).round() / 1e9;
                metrics.unpriced_calls += u64::from(cost_usd.is_none());
                metrics.input_tokens = metrics.input_tokens.saturating_add(*input_tokens);
                metrics.output_tokens = metrics.output_tokens.saturating_add(*output_tokens);
            }
            Event::FileChange { .. } => metrics.files_changed += 1,
            Event::VerifyResult { name, outcome, detail, trusts, .. } => {
                let (name, detail, trusts) = (name.clone(), detail.clone(), trusts.clone());
                summary.verifiers.push(VerifierResult { name, outcome: *outcome, detail, trusts });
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
            known.detail.take_if(|detail| Some(&*detail) != ruling.detail.as_ref());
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

    pub fn summary(&self) -> Summary {
        let mut summary = self.summary.clone();
        if !self.ended {
            summary
                .gaps
                .push("the record has no end: the run is still going, or its supervisor died".to_owned());
        } else if let Some(first) = self.unanswered.first() {
            let count = self.unanswered.len();
            summary.gaps.push(format!("{count} allowed request(s) have no result, first event {first}"));
        }
        // A request past its share of a batch's limit is within what its own contract allows.
        if summary.stop_reason == Some(StopReason::BatchLimit) {
            let spent = summary.violations.extract_if(.., |one| one.reason.ends_with("_spent"));
            summary.metrics.violations -= spent.map(|one| one.count).sum::<u64>();
        }
        summary.metrics.evidence_complete = summary.gaps.is_empty();
        let has = |outcome| summary.verifiers.iter().any(|result| result.outcome == outcome);
        let (failed, could_not_run) = (has(Outcome::Fail), has(Outcome::Error));
        let complete = summary.verifiers.len() == self.expected_verifiers;
        let never_started = summary.stop_reason.is_some() && summary.agent_exit.is_none();
        summary.objective_met = match () {
            () if failed => Some(false),
            () if complete && !could_not_run && self.expected_verifiers > 0 => Some(true),
            () => None,
        };
        let lacks_results = !never_started && (!complete || summary.agent_exit.is_none());
        let agent_failed = self.expected_verifiers == 0 && summary.agent_exit != Some(0);
        summary.verdict = if !summary.gaps.is_empty() || could_not_run || lacks_results {
            Verdict::Unknown
        } else if summary.stop_reason.is_some() {
            Verdict::Stopped
        } else if !summary.violations.is_empty() || failed || agent_failed {
            Verdict::Fail
        } else {
            Verdict::Pass
        };
        summary
    }
}
