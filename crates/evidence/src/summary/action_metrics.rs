//! Counts the metrics that follow from the account.

use std::collections::{BTreeMap, HashMap};

use super::verdict::Summary;
use crate::account::{Action, Class, Counts, Outcome, Target};

/// The running totals over the actions that it has been given.
#[derive(Clone, Default)]
pub(crate) struct ActionMetrics {
    counts: Counts,
    model_servers: BTreeMap<String, u64>,
    /// For each outside write, whether it may have had its effect. Writes that count once share the `seq` of
    /// the first of them.
    writes: HashMap<u64, bool>,
    persistent_changes: u64,
    repeated_writes: u64,
    last_model_call: Option<Action>,
}

impl ActionMetrics {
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

    /// Whether a call's failure is the provider's doing. A 400, a 404 or a 413 can come of what the agent
    /// sent, and so can a 401 or a 403 once the key has worked.
    fn has_the_provider_failed(&self, call: &Action) -> bool {
        match (call.outcome, call.status) {
            (Outcome::Succeeded | Outcome::Unknown, _) => false,
            (_, Some(401 | 403)) => !self.has_the_model_spoken(),
            (_, Some(status)) => matches!(status, ..300 | 402 | 408 | 429 | 500..),
            (_, None) => !call.client_left,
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
