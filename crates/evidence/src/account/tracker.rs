//! Follows each request through the events, until it has an outcome.

use std::collections::{BTreeMap, HashMap};

use super::action::{Action, Class, Outcome, Target};
use super::approval::Approval;
use super::sameness::Sameness;
use crate::format::{Decision, Declared, Event, Intent, Place, Reading, ReasonKind, Record, Ruling, Says};

const READS: [&str; 3] = ["GET", "HEAD", "OPTIONS"];

/// It holds only the approvals and the actions that have yet to end, so a live log can keep one for a run of
/// any length.
#[derive(Default)]
pub(crate) struct Tracker {
    declared: Declared,
    open: BTreeMap<u64, Open>,
    approvals: Vec<Approval>,
    /// Each approval's place in `approvals`, by its id.
    approval_at: HashMap<String, usize>,
}

/// An action that has yet to end.
struct Open {
    action: Action,
    /// A tool's result can come before the end of its response, or long after, as a task's does.
    lacks_a_result: bool,
    has_a_result: bool,
    has_a_response: bool,
}

impl Tracker {
    /// Gives the action that this event ends, if it ends one.
    pub fn add(&mut self, Record { seq, event, .. }: &Record) -> Option<Action> {
        match event {
            Event::RunBoundary(declared) => self.declared = (**declared).clone(),
            Event::HttpRequest { host, method, url, headers, ruling, outside, write, intent, .. } => {
                let mut open = self.begin(*seq, host, method, url, intent);
                // A tool call is the same call in whatever session.
                if open.action.class != Class::Read && !open.lacks_a_result {
                    open.action.sameness = Sameness::of(headers);
                }
                self.open.insert(*seq, open);
                return self.decide(*seq, ruling, *outside, *write);
            }
            Event::ApprovalUse { request, id, ruling, outside, write, under_another_key, .. } => {
                let action = &mut self.open.get_mut(request)?.action;
                action.approval.clone_from(id);
                action.counts_once &= !under_another_key;
                if let Some(approval) = id.as_ref().and_then(|id| self.approval_mut(id))
                    && ruling.decision == Decision::Allow
                {
                    approval.used_by = Some(*request);
                }
                return self.decide(*request, ruling, *outside, *write);
            }
            Event::RunEnd {} => {
                for open in self.open.values_mut() {
                    open.action.is_open = false;
                }
            }
            Event::ApprovalRequest { request, approval } => self.ask(*request, &approval.id),
            Event::ApprovalAnswer { id, answer, by, note, waited_ms, .. } => {
                let approval = self.approval_mut(id)?;
                if approval.answer.is_some() {
                    approval.lapse = Some(*answer);
                    return None;
                }
                (approval.answer, approval.waited_ms) = (Some(*answer), *waited_ms);
                (approval.by, approval.note) = (by.clone(), note.clone());
            }
            Event::ModelRequest { request, .. } => self.open.get_mut(request)?.action.class = Class::Model,
            Event::ToolResult { request, is_error, content, reading } => {
                let open = self.open.get_mut(request)?;
                if open.action.was_sent() {
                    open.action.end_by_result(*is_error, content, reading.as_ref());
                }
                (open.has_a_result, open.lacks_a_result) = (true, false);
                if open.has_a_response {
                    return self.end(*request);
                }
            }
            Event::HttpResponse { request, .. } => {
                let has_ended = self.open.get_mut(request)?.respond(event);
                if has_ended {
                    return self.end(*request);
                }
            }
            _ => {}
        }
        None
    }

    fn begin(&self, seq: u64, host: &str, method: &str, url: &str, intent: &Intent) -> Open {
        let place = Place::of(url);
        let class = match place {
            Place::Server(_) if intent.to_a_model => Class::Protocol,
            Place::Server(_) if READS.contains(&method) => Class::Read,
            Place::ToolServer(_) => Class::Protocol,
            _ => Class::Write,
        };
        let action = Action {
            seq,
            host: host.to_owned(),
            request: format!("{method} {url}"),
            class,
            target: if self.declared.stands_in_for(place.name()) { Target::StandIn } else { Target::Real },
            server: place.server().to_owned(),
            served_by: self.declared.upstreams.get(place.name()).cloned(),
            outcome: Outcome::Unknown,
            detail: None,
            status: None,
            may_have_acted: false,
            approval: None,
            retry_of: intent.retry_of,
            counts_once: intent.counts_once,
            effects: intent.effects.clone(),
            recipients: intent.recipients.clone(),
            amount: intent.amount,
            is_to_a_model: intent.to_a_model,
            is_unread: false,
            client_left: false,
            is_open: true,
            sameness: Sameness::default(),
        };
        let lacks_a_result = matches!(place, Place::Offering(_));
        Open { action, lacks_a_result, has_a_result: false, has_a_response: false }
    }

    fn decide(&mut self, request: u64, ruling: &Ruling, is_outside: bool, is_write: bool) -> Option<Action> {
        let action = &mut self.open.get_mut(&request)?.action;
        let reason = ruling.reason.as_str();
        let (outcome, detail) = match ruling.decision {
            Decision::Allow => (Outcome::Unknown, Some("no result is on record")),
            Decision::Ask => (Outcome::NeverSent, Some("it was waiting for a person")),
            Decision::Propose => (Outcome::Proposed, None),
            Decision::Deny if ruling.kind() == ReasonKind::Rejected => (Outcome::Rejected, Some(reason)),
            Decision::Deny if ruling.kind() == ReasonKind::Abandoned => (Outcome::NeverSent, Some(reason)),
            Decision::Deny => (Outcome::Blocked, Some(reason)),
        };
        (action.outcome, action.detail) = (outcome, detail.map(str::to_owned));
        action.may_have_acted = outcome.was_sent();
        // Only a decision that lets a request go on says for certain what it is, and where it goes.
        if matches!(ruling.decision, Decision::Allow | Decision::Propose) {
            action.class = match action.class {
                _ if is_write => Class::Write,
                Class::Write => Class::Read,
                other => other,
            };
            let is_real = is_outside || ruling.decision == Decision::Propose;
            action.target = if is_real { Target::Real } else { Target::StandIn };
        }
        if action.target == Target::StandIn {
            action.served_by = None;
        }
        if ruling.decision == Decision::Deny { self.end(request) } else { None }
    }

    fn ask(&mut self, request: u64, id: &str) {
        if let Some(open) = self.open.get_mut(&request) {
            open.action.approval = Some(id.to_owned());
        }
        self.approval_at.insert(id.to_owned(), self.approvals.len());
        let id = id.to_owned();
        self.approvals.push(Approval {
            id,
            request,
            answer: None,
            by: None,
            note: None,
            waited_ms: 0,
            used_by: None,
            lapse: None,
        });
    }

    fn end(&mut self, request: u64) -> Option<Action> {
        self.open.remove(&request).map(|open| Action { is_open: false, ..open.action })
    }

    fn approval_mut(&mut self, id: &str) -> Option<&mut Approval> {
        self.approvals.get_mut(*self.approval_at.get(id)?)
    }

    pub fn approval(&self, id: &str) -> Option<&Approval> {
        self.approvals.get(*self.approval_at.get(id)?)
    }

    pub fn approvals(&self) -> &[Approval] {
        &self.approvals
    }

    pub fn open_action(&self, seq: u64) -> Option<&Action> {
        self.open.get(&seq).map(|open| &open.action)
    }

    pub fn open_actions(&self) -> impl Iterator<Item = &Action> {
        self.open.values().map(|open| &open.action)
    }

    /// The requests that were let through, and whose end is not on record.
    pub fn unanswered(&self) -> impl Iterator<Item = u64> {
        let unanswered = self.open.values().filter(|open| open.action.was_sent() && !open.has_a_response);
        unanswered.map(|open| open.action.seq)
    }
}

impl Open {
    /// Takes the action's `http.response` event. Returns true if that ends the action.
    fn respond(&mut self, response: &Event) -> bool {
        self.has_a_response = true;
        let before = (self.action.outcome, self.action.detail.clone(), self.action.may_have_acted);
        self.action.end_by_response(response);
        // A tool's own result says more than the response that carried it.
        if self.has_a_result || before.0 == Outcome::NeverSent {
            (self.action.outcome, self.action.detail, self.action.may_have_acted) = before;
            self.action.client_left = false;
            return true;
        }
        let awaits = self.lacks_a_result
            && self.action.was_sent()
            && self.action.status.is_some_and(|status| status < 400);
        if awaits {
            self.action.end_as(Reading::new(Says::Unknown, "the tool's result is not on record"));
        }
        !awaits
    }
}
