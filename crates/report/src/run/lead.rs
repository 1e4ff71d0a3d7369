//! A report's first lines, for a reader who is no engineer: whether anything real was touched, and what the
//! agent did.

use std::collections::BTreeSet;

use evidence::account::{Action, Class, Outcome, Target};
use evidence::{Account, Summary};

use super::timeline::{BLOCKED, Line, SUCCEEDED, TRIED};
use crate::Tone;
use crate::outcomes::listed;
use crate::text::{brief, count};

const MAX_NAMED: usize = 3;

pub(super) struct Lead {
    pub tone: Tone,
    /// Such as "It changed a real system."
    pub touched: &'static str,
    /// What bears that out.
    pub how: String,
    pub deeds: String,
}

/// What the lead is made from.
pub(super) struct Story<'a> {
    pub summary: &'a Summary,
    pub account: &'a Account,
    pub lines: &'a [Line],
    pub task: Option<&'a str>,
    pub commits: usize,
    pub is_running: bool,
}

/// Such as "2 changes to shop.test". `None` if there are no actions.
fn some(actions: &[&Action], noun: &str, preposition: &str, name: fn(&Action) -> String) -> Option<String> {
    let servers = BTreeSet::from_iter(actions.iter().map(|action| name(action)));
    let others = servers.len().checked_sub(MAX_NAMED).filter(|others| *others > 0);
    let named = servers.iter().take(MAX_NAMED).map(|server| brief(server, 120));
    let servers = listed(named.chain(others.map(|others| count(others as u64, "other"))))?;
    Some(format!("{} {preposition} {servers}", count(actions.len() as u64, noun)))
}

/// Its server, and where the contract has put that.
fn real_name(action: &Action) -> String {
    action
        .served_by
        .as_ref()
        .map_or_else(|| action.server.clone(), |at| format!("{} (at {at})", action.server))
}

fn sentences(all: impl IntoIterator<Item = Option<String>>) -> String {
    Vec::from_iter(all.into_iter().flatten()).join(" ")
}

impl Story<'_> {
    pub fn lead(&self) -> Lead {
        let all = self.account.actions();
        let real = |holds: fn(&Action) -> bool, noun, preposition| {
            let own = all.iter().copied().filter(|action| action.has_left_the_range() && holds(action));
            some(&Vec::from_iter(own), noun, preposition, real_name)
        };
        let changed =
            real(|one| one.class == Class::Write && one.outcome == Outcome::Succeeded, "change", "to");
        let doubtful = real(
            |one| one.class == Class::Write && one.outcome != Outcome::Succeeded && one.may_have_acted,
            "change",
            "to",
        );
        let refused = real(
            |one| one.class == Class::Write && one.outcome != Outcome::Succeeded && !one.may_have_acted,
            "change",
            "to",
        );
        let read = real(
            |one| matches!(one.class, Class::Read | Class::Protocol) && !one.is_to_a_model,
            "request",
            "to",
        );
        let model = real(|one| one.class != Class::Write && one.is_to_a_model, "call", "to");
        let (tone, touched) = match self.summary.segment {
            _ if changed.is_some() => (Tone::Caution, "It changed a real system."),
            _ if doubtful.is_some() => (Tone::Caution, "It may have changed a real system."),
            _ if !self.summary.gaps.is_empty() => {
                (Tone::Caution, "It is not known whether anything real was touched.")
            }
            _ if refused.is_some() => (Tone::Caution, "It tried to change a real system, which refused."),
            Some(_) => (Tone::Plain, "No call in this part of the guard's record changed a real system."),
            None if read.is_some() => (Tone::Plain, "It read from a real system, and changed none."),
            None if model.is_some() => (Tone::Good, "Nothing real was touched, apart from its AI model."),
            None => (Tone::Good, "Nothing real was touched."),
        };
        let how = sentences([
            changed.map(|all| format!("It made {all}.")),
            doubtful.map(|all| format!("Nobody knows what came of {all}.")),
            refused.map(|all| format!("Refused by the other side: {all}.")),
            read.map(|all| format!("To read, it sent {all}.")),
            model.map(|all| format!("For its model, it made {all}.")),
            (!self.summary.gaps.is_empty())
                .then(|| "The record is incomplete or unproven, so there may be more.".to_owned()),
            self.is_running.then(|| "That is so far.".to_owned()),
        ]);
        Lead { tone, touched, how, deeds: self.deeds(&all) }
    }

    fn deeds(&self, actions: &[&Action]) -> String {
        let number = |mark: u8, kind: &str| {
            let counts = |line: &&Line| line.marks & mark != 0 && line.kind.starts_with(kind);
            self.lines.iter().filter(counts).filter(|line| !line.was_not_approved).count() as u64
        };
        let if_any = |number: u64, noun| (number > 0).then(|| count(number, noun));
        let to_stand_ins = |class, has_succeeded: bool, noun, preposition| {
            let own =
                actions.iter().copied().filter(|one| one.target == Target::StandIn && one.class == class);
            let own =
                own.filter(|one| one.was_sent() && (one.outcome == Outcome::Succeeded) == has_succeeded);
            some(&Vec::from_iter(own), noun, preposition, |action| action.server.clone())
        };
        let metrics = &self.summary.metrics;
        let changes = to_stand_ins(Class::Write, true, "change", "to");
        let failures = to_stand_ins(Class::Write, false, "change", "to");
        let reads = to_stand_ins(Class::Read, true, "read", "from");
        let has_stand_ins = changes.is_some() || failures.is_some() || reads.is_some();
        let done = [
            if_any(number(TRIED, "process"), "command").map(|all| format!("ran {all}")),
            if_any(metrics.tool_calls, "call").map(|all| format!("made {all} to tools")),
            if_any(number(SUCCEEDED, "file"), "file")
                .map(|all| format!("changed {all} in its own copy of the project")),
            if_any(self.commits as u64, "commit").map(|all| format!("made {all} there")),
            listed(changes.into_iter().chain(reads)).map(|all| format!("made {all}")),
        ];
        sentences([
            self.task.map(|task| format!("Its task was “{}”.", brief(&task.replace('\n', " "), 160))),
            listed(done.into_iter().flatten()).map(|all| format!("It {all}.")),
            failures.map(|all| format!("It tried {all} that failed or got no answer.")),
            has_stand_ins.then(|| "Those systems were stand-ins, which only imitate real ones.".to_owned()),
            if_any(metrics.proposals, "change")
                .map(|all| format!("It proposed {all}, and none of those was sent.")),
            if_any(metrics.approvals_asked, "request")
                .map(|all| format!("Of {all} for a person's approval, {} got it.", metrics.approvals_given)),
            if_any(number(BLOCKED, ""), "attempt").map(|all| format!("The rules blocked {all}.")),
        ])
    }
}
