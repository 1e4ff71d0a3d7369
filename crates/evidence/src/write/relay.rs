//! What one segment of a guard's evidence hands on to the next.
//!
//! Each segment counts its events from 0. The log's callers know an event by an id that goes on counting, so
//! each reference is put into the segment's own numbers as it is written.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::format::{ApprovalOutcome, Event, ReasonKind};
use crate::summary::Tally;

#[derive(Default)]
pub(super) struct Relay {
    /// The id of this segment's first event.
    pub base: u64,
    /// The events that hold for every later segment too.
    pub prelude: Vec<Event>,
    /// The requests that have yet to end, by their ids.
    pub open: BTreeMap<u64, Open>,
    /// The segment before this one, which may have a blob that an event of this one names.
    pub earlier: Option<PathBuf>,
}

pub(super) struct Open {
    /// Its number in this segment.
    pub seq: u64,
    /// Its events so far, whose references are still ids.
    pub events: Vec<Event>,
    /// The id of its approval request, while that can still be answered or used.
    approval: Option<String>,
    has_a_response: bool,
    /// It had its response at the last cut, and only a task's result was lacking.
    was_only_a_task: bool,
}

impl Relay {
    /// The event with its references as this segment's numbers. One to an earlier segment becomes 0.
    pub fn localised(&self, mut event: Event) -> Event {
        for id in event.references_mut() {
            *id = self.open.get(id).map_or(id.saturating_sub(self.base), |open| open.seq);
        }
        event
    }

    /// Takes account of an event that has been written as `seq`.
    pub fn note(&mut self, seq: u64, event: Event, tally: &Tally) {
        let asked = |id: &String| self.open.iter().find(|(_, open)| open.approval.as_ref() == Some(id));
        let (mut id, mut settled) = (event.request(), None);
        match &event {
            Event::RunStart { .. }
            | Event::RunBoundary(_)
            | Event::RunReady { .. }
            | Event::RunStage { .. }
            | Event::ToolPinned { .. } => return self.prelude.push(event),
            Event::HttpRequest { .. } => {
                let open = Open {
                    seq,
                    events: vec![event],
                    approval: None,
                    has_a_response: false,
                    was_only_a_task: false,
                };
                self.open.insert(self.base + seq, open);
                return;
            }
            Event::ApprovalAnswer { id: approval, answer, .. } => {
                id = asked(approval).map(|(id, _)| *id);
                settled = id.filter(|_| *answer != ApprovalOutcome::Approved);
            }
            Event::ApprovalUse { id: Some(approval), ruling, .. }
                if ruling.kind() != ReasonKind::Abandoned =>
            {
                settled = asked(approval).map(|(id, _)| *id);
            }
            _ => {}
        }
        if let Some(open) = id.and_then(|id| self.open.get_mut(&id)) {
            open.has_a_response |= matches!(event, Event::HttpResponse { .. });
            if let Event::ApprovalRequest { approval, .. } = &event {
                open.approval = Some(approval.id.clone());
            }
            open.events.push(event);
        }
        if let Some(open) = settled.and_then(|id| self.open.get_mut(&id)) {
            open.approval = None;
        }
        let has_ended =
            |open: &Open| open.has_a_response && open.approval.is_none() && !tally.is_open(open.seq);
        for id in [id, settled].into_iter().flatten() {
            if self.open.get(&id).is_some_and(has_ended) {
                self.open.remove(&id);
            }
        }
    }

    /// Lets go of each task whose result nobody has asked for during a whole segment.
    pub fn drop_stale_tasks(&mut self) {
        self.open.retain(|_, open| {
            let is_only_a_task = open.has_a_response && open.approval.is_none();
            !(std::mem::replace(&mut open.was_only_a_task, is_only_a_task) && is_only_a_task)
        });
    }
}
