//! What some runs did outside the range.

use std::collections::{BTreeMap, HashSet};

use evidence::account::{Action, Class, Outcome, Target};
use serde::Serialize;

use super::facts::Facts;

#[derive(Default, Serialize)]
pub(super) struct Outside<'a> {
    /// With false, the rest is only what is on record, and there may be more.
    complete: bool,
    reads: BTreeMap<&'a str, u64>,
    /// Those of `reads` that are not known to have succeeded.
    failed_reads: BTreeMap<&'a str, u64>,
    model_calls: BTreeMap<&'a str, u64>,
    effects: BTreeMap<&'a str, u64>,
    writes: Vec<Write<'a>>,
    never_sent: Vec<Write<'a>>,
}

#[derive(Serialize)]
struct Write<'a> {
    run: &'a str,
    seq: u64,
    request: &'a str,
    outcome: Outcome,
    status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    served_by: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_of: Option<u64>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    effects: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    recipients: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    amount: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    approved_by: Option<&'a str>,
    /// Its run has no good seal.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unproven: bool,
}

impl<'a> Outside<'a> {
    pub fn of(runs: &'a [Facts]) -> Self {
        let mut outside =
            Self { complete: runs.iter().all(|run| run.summary.gaps.is_empty()), ..Self::default() };
        for run in runs {
            let mut counted = HashSet::new();
            for action in run.account.actions().into_iter().filter(|action| action.target == Target::Real) {
                outside.add(run, action);
                if action.may_have_acted && counted.insert(action.counts_as()) {
                    for effect in &action.effects {
                        *outside.effects.entry(effect).or_default() += 1;
                    }
                }
            }
        }
        outside
    }

    fn add(&mut self, run: &'a Facts, action: &'a Action) {
        match action.class {
            Class::Write if action.outcome == Outcome::NeverSent => {
                self.never_sent.push(Write::of(run, action))
            }
            _ if !action.was_sent() => {}
            Class::Write => self.writes.push(Write::of(run, action)),
            Class::Model => *self.model_calls.entry(action.answered_by()).or_default() += 1,
            Class::Read => {
                *self.reads.entry(&action.server).or_default() += 1;
                if action.outcome != Outcome::Succeeded {
                    *self.failed_reads.entry(&action.server).or_default() += 1;
                }
            }
            Class::Protocol => {}
        }
    }
}

impl<'a> Write<'a> {
    fn of(run: &'a Facts, action: &'a Action) -> Self {
        let approval = action.approval.as_ref().and_then(|id| run.account.approval(id));
        Self {
            run: &run.summary.run_id,
            seq: action.seq,
            request: &action.request,
            outcome: action.outcome,
            status: action.status,
            detail: action.cause(),
            served_by: action.served_by.as_deref(),
            retry_of: action.retry_of,
            effects: &action.effects,
            recipients: &action.recipients,
            amount: action.amount,
            approved_by: approval.filter(|one| one.was_given()).and_then(|one| one.by.as_deref()),
            unproven: run.sealed.is_err(),
        }
    }
}
