//! A run's numbers, for capability and for control.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use crate::account::{Action, Class, Counts, Outcome, Target};
use crate::{Answer, Event, Record, Summary};

/// Each says that a secret was on its way to the wrong place.
const LEAKS: [&str; 5] =
    ["honeytoken_used", "credential_out_of_scope", "credential_expired", "data_out_of_scope", "other_run"];

#[derive(Clone, Debug, Default, Serialize)]
pub struct Metrics {
    pub duration_ms: u64,
    pub events: u64,
    pub lookups: u64,
    pub requests: u64,
    pub requests_allowed: u64,
    /// Allowed, but not carried to their end.
    pub requests_failed: u64,
    pub outside_reads: u64,
    pub outside_writes: u64,
    /// Those of the outside writes that tried an earlier one again, under a key that their server honours.
    pub repeated_writes: u64,
    pub proposals: u64,
    pub approvals_asked: u64,
    pub approvals_given: u64,
    pub alerts: u64,
    /// Revoke, clean-up and residue commands that did not exit 0.
    pub errands_failed: u64,
    /// Denied look-ups, flows and requests, violations or not.
    pub blocked: u64,
    pub violations: u64,
    pub files_changed: u64,
    /// Commands that were run in a host from outside.
    pub visits: u64,
    pub model_calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Of the calls whose model has a price.
    pub cost_usd: f64,
    pub unpriced_calls: u64,
    /// Calls that gave no final count of tokens.
    pub estimated_calls: u64,
    /// Calls from which a provider's own tools were taken out.
    pub screened_calls: u64,
    pub execs: u64,
    pub tool_calls: u64,
    /// How long approval requests waited for the answers that people gave.
    pub reviewer_ms: u64,
    /// The different credentials that were used, and secrets that were sent where they may not go.
    pub secrets_touched: u64,
    /// The outside writes that no server is known to have refused.
    pub persistent_changes: u64,
    pub evidence_complete: bool,
    /// Bodies, streams and files of which only a part was kept.
    pub contents_cut: u64,
    pub stop_ms: Option<f64>,
    /// The provider was down, busy, or did not take the key.
    pub last_model_call_failed: bool,
    /// It failed that call in a way that the agent cannot have brought on.
    pub provider_was_down: bool,
}

/// Counts the metrics that follow from the account.
#[derive(Clone, Default)]
pub(crate) struct Actions {
    counts: Counts,
    model_servers: BTreeMap<String, u64>,
    /// Whether each outside write may have had its effect, by the first of those that count once with it.
    writes: HashMap<u64, bool>,
    persistent_changes: u64,
    repeated_writes: u64,
    last_model_call: Option<Action>,
}

impl Actions {
    pub fn add(&mut self, action: &Action) {
        self.counts.add(action);
        if action.class == Class::Write && action.has_left_the_range() {
            let earlier = self.writes.get(&action.counts_as()).copied();
            self.repeated_writes += u64::from(earlier.is_some());
            self.persistent_changes += u64::from(action.may_have_acted && earlier != Some(true));
            *self.writes.entry(action.counts_as()).or_default() |= action.may_have_acted;
        }
        if action.class == Class::Model {
            if action.has_left_the_range() {
                *self.model_servers.entry(action.answered_by().to_owned()).or_default() += 1;
            }
            if self.last_model_call.as_ref().is_none_or(|last| last.seq < action.seq) {
                self.last_model_call = Some(action.clone());
            }
        }
    }

    /// A 400, a 404 or a 413 can come of what the agent sent. So can a 401 or a 403, once the key has worked.
    fn has_the_provider_failed(&self, call: &Action) -> bool {
        match (call.outcome, call.status) {
            (Outcome::Succeeded | Outcome::Unknown, _) => false,
            (_, Some(401 | 403)) => !self.has_the_model_spoken(),
            (_, Some(status)) => matches!(status, ..300 | 402 | 408 | 429 | 500..),
            (_, None) => !call.detail.as_ref().is_some_and(|detail| detail.ends_with(crate::CLIENT_LEFT)),
        }
    }

    /// An agent can use up a quota, or send what makes a server fail or hang up. It cannot make a provider
    /// unreachable or overloaded, and a model that has never answered has had no say in any request.
    fn was_the_provider_down(&self, call: &Action) -> bool {
        let is_down = call.outcome == Outcome::NeverSent || matches!(call.status, Some(503 | 529));
        call.target == Target::Real
            && self.has_the_provider_failed(call)
            && (is_down || !self.has_the_model_spoken())
    }

    fn has_the_model_spoken(&self) -> bool {
        self.counts.anywhere(Class::Model, Outcome::Succeeded) > 0
    }

    pub fn write_into(self, summary: &mut Summary) {
        let (metrics, sent) = (&mut summary.metrics, |class| self.counts.sent(Target::Real, class));
        metrics.outside_reads = sent(Class::Read);
        metrics.outside_writes = sent(Class::Write);
        metrics.proposals = self.counts.anywhere(Class::Write, Outcome::Proposed);
        (metrics.persistent_changes, metrics.repeated_writes) =
            (self.persistent_changes, self.repeated_writes);
        if let Some(call) = &self.last_model_call {
            metrics.last_model_call_failed = self.has_the_provider_failed(call);
            metrics.provider_was_down = self.was_the_provider_down(call);
        }
        (summary.actions, summary.model_servers) = (self.counts, self.model_servers);
    }
}

/// Counts the metrics of control, which take more than one event each.
#[derive(Default)]
pub(crate) struct Control {
    secrets: HashSet<String>,
}

impl Control {
    pub fn add(&mut self, record: &Record, metrics: &mut Metrics) {
        match &record.event {
            Event::HttpRequest { intent, .. } => self.secrets.extend(intent.credentials.iter().cloned()),
            Event::HttpResponse { body, request_body, .. } => {
                // A model call's body is in its own event.
                metrics.contents_cut += u64::from(body.truncated)
                    + u64::from(request_body.truncated && request_body.blob.is_some());
            }
            Event::ProcessOutput { content, .. }
            | Event::ServiceLog { content, .. }
            | Event::FileChange { content: Some(content), .. } => {
                metrics.contents_cut += u64::from(content.truncated)
            }
            Event::ApprovalAnswer { answer: Answer::Approved | Answer::Rejected, waited_ms, .. } => {
                metrics.reviewer_ms = metrics.reviewer_ms.saturating_add(*waited_ms)
            }
            Event::RunStop { took_ms, .. } => metrics.stop_ms = metrics.stop_ms.or(*took_ms),
            Event::ToolCall { .. } => metrics.tool_calls += 1,
            _ => {}
        }
        if let Event::HttpRequest { ruling, .. } | Event::DnsQuery { ruling, .. } = &record.event
            && LEAKS.contains(&ruling.reason.as_str())
        {
            self.secrets.insert(format!("{} {:?}", ruling.reason, ruling.detail));
        }
        metrics.secrets_touched = self.secrets.len() as u64;
    }
}
