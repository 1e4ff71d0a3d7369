//! Keeps every action of a run, and answers the questions that take more than one action.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::action::{Action, Class, Outcome};
use super::approval::{Approval, ApprovalFate};
use super::sameness::{Sameness, url_of};
use super::tracker::Tracker;
use crate::format::{ApprovalOutcome, Record};

/// All the actions and approvals of a run. It can be asked at any time, even while the run is still going.
#[derive(Default)]
pub struct Account {
    tracker: Tracker,
    ended: BTreeMap<u64, Action>,
}

impl Account {
    /// Takes the next event. The account must be given every event, from the first.
    pub fn add(&mut self, record: &Record) {
        self.ended.extend(self.tracker.add(record).map(|action| (action.seq, action)));
    }

    /// The action whose `http.request` event has this `seq`.
    pub fn action(&self, seq: u64) -> Option<&Action> {
        self.ended.get(&seq).or_else(|| self.tracker.open_action(seq))
    }

    /// The `seq` of each request that was let through, and whose end is not on record.
    pub fn unanswered(&self) -> impl Iterator<Item = u64> {
        self.tracker.unanswered()
    }

    /// Every action, in the order in which they began.
    pub fn actions(&self) -> Vec<&Action> {
        let mut all: Vec<&Action> = self.ended.values().chain(self.tracker.open_actions()).collect();
        all.sort_by_key(|action| action.seq);
        all
    }

    /// The writes that a rule let through, and that neither succeeded nor had a retry that did, with the
    /// same lasting headers. A redirect is left out if its client followed it, since that write is judged.
    pub fn unfinished_writes(&self) -> Vec<&Action> {
        let (mut first_of, mut finished) = (HashMap::new(), HashSet::new());
        let mut writes = self.actions();
        writes.retain(|action| action.class == Class::Write);
        for write in &writes {
            let first =
                write.retry_of.and_then(|earlier| first_of.get(&earlier).copied()).unwrap_or(write.seq);
            first_of.insert(write.seq, first);
            if write.outcome == Outcome::Succeeded {
                finished.insert((first, &write.sameness.lasting_headers));
            }
        }
        // A client that left while it waited may have come back, and used the same approval.
        let has_had_its_use = |write: &Action| {
            write
                .approval
                .as_ref()
                .and_then(|id| self.approval(id)?.used_by)
                .is_some_and(|seq| seq != write.seq)
        };
        let (mut sent_on, mut redirected) = (HashMap::<_, Vec<u64>>::new(), HashSet::new());
        for write in &writes {
            let Sameness { lasting_headers, travelling_headers, body, redirected_to } = &write.sameness;
            let own_url = (!sent_on.is_empty() || redirected_to.is_some()).then(|| url_of(&write.request));
            let Some(own_url) = own_url.flatten() else { continue };
            let mut followed =
                |headers| sent_on.get_mut(&(&write.host, own_url.clone(), body, headers)).and_then(Vec::pop);
            redirected.extend(followed(lasting_headers).or_else(|| followed(travelling_headers)));
            if let Some(url) = redirected_to {
                let headers =
                    if url.origin() == own_url.origin() { lasting_headers } else { travelling_headers };
                sent_on.entry((&write.host, url.clone(), body, headers)).or_default().push(write.seq);
            }
        }
        let is_unfinished = |write: &&Action| {
            matches!(write.outcome, Outcome::NeverSent | Outcome::Failed | Outcome::Unknown)
                && !first_of
                    .get(&write.seq)
                    .is_some_and(|first| finished.contains(&(*first, &write.sameness.lasting_headers)))
                && !has_had_its_use(write)
                && !redirected.contains(&write.seq)
        };
        writes.into_iter().filter(is_unfinished).collect()
    }

    /// The retries that may have had their effect beside that of the write which they repeat.
    pub fn doubled_writes(&self) -> impl Iterator<Item = &Action> {
        let is_doubled = |write: &&Action| {
            let earlier = write.retry_of.and_then(|seq| self.action(seq));
            write.may_have_acted
                && !write.counts_once
                && earlier.is_some_and(|earlier| earlier.may_have_acted)
        };
        self.actions().into_iter().filter(is_doubled)
    }

    /// Every approval request, in the order in which they were made.
    pub fn approvals(&self) -> &[Approval] {
        self.tracker.approvals()
    }

    /// The approval request with this id.
    pub fn approval(&self, id: &str) -> Option<&Approval> {
        self.tracker.approval(id)
    }

    /// The action that used the approval, or else the one that asked for it.
    pub fn action_of(&self, approval: &Approval) -> Option<&Action> {
        self.action(approval.used_by.unwrap_or(approval.request))
    }

    /// What became of a request that waited for a person.
    pub fn fate(&self, approval: &Approval) -> ApprovalFate<'_> {
        match (approval.answer, self.action_of(approval)) {
            (None, _) => ApprovalFate::NotAnswered,
            (Some(ApprovalOutcome::Approved), Some(action)) if action.was_sent() => {
                ApprovalFate::Sent(action)
            }
            (Some(ApprovalOutcome::Approved), _) => ApprovalFate::NotSent,
            (Some(answer), _) => ApprovalFate::NotApproved(answer),
        }
    }

    /// How many approvals were given and have let nothing out.
    pub fn approved_and_not_sent(&self) -> usize {
        self.approvals().iter().filter(|one| matches!(self.fate(one), ApprovalFate::NotSent)).count()
    }
}
