//! A run's account, in sentences.

use evidence::Summary;
use evidence::account::{Class, Outcome, Target};

use crate::text::count;

fn noun(class: Class) -> &'static str {
    match class {
        Class::Read => "read",
        Class::Write => "write",
        Class::Model => "model call",
        Class::Protocol => "protocol message",
    }
}

/// As in "a, b and c". `None` if there is nothing to list.
pub(crate) fn listed(things: impl IntoIterator<Item = String>) -> Option<String> {
    let mut all = Vec::from_iter(things);
    let last = all.pop()?;
    Some(if all.is_empty() { last } else { format!("{} and {last}", all.join(", ")) })
}

/// Such as "3 writes (2 succeeded, 1 failed)". `None` if none was sent there.
fn sent(summary: &Summary, target: Target, class: Class) -> Option<String> {
    let all = Some(summary.actions.sent(target, class)).filter(|all| *all > 0)?;
    if summary.actions.of(target, class, Outcome::Succeeded) == all {
        return Some(count(all, noun(class)));
    }
    let outcomes = [Outcome::Succeeded, Outcome::Failed, Outcome::Unknown];
    let numbers = outcomes.map(|outcome| (summary.actions.of(target, class, outcome), outcome));
    let each = numbers
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, outcome)| format!("{number} {outcome}"));
    Some(format!("{} ({})", count(all, noun(class)), Vec::from_iter(each).join(", ")))
}

/// The writes, reads and model calls that went to a real server or to a stand-in.
pub fn sent_to(summary: &Summary, target: Target) -> Option<String> {
    let classes = [Class::Write, Class::Read, Class::Model, Class::Protocol];
    let classes = classes.into_iter().filter(|class| target == Target::Real || *class != Class::Protocol);
    let all = listed(classes.filter_map(|class| sent(summary, target, class)))?;
    Some(if summary.gaps.is_empty() { all } else { format!("at least {all}") })
}

/// What a rule let through, and still went nowhere.
pub fn never_sent(summary: &Summary) -> Option<String> {
    let numbers =
        Class::ALL.iter().map(|class| (summary.actions.anywhere(*class, Outcome::NeverSent), noun(*class)));
    listed(numbers.filter(|(number, _)| *number > 0).map(|(number, noun)| count(number, noun)))
}

/// The servers that were called for inference.
pub fn model_servers(summary: &Summary) -> Option<String> {
    listed(summary.model_servers.keys().cloned())
}

/// How many calls for inference got no answer, if any.
pub fn unanswered_model_calls(summary: &Summary) -> Option<String> {
    let all: u64 = [Outcome::Failed, Outcome::NeverSent, Outcome::Unknown]
        .map(|outcome| summary.actions.anywhere(Class::Model, outcome))
        .iter()
        .sum();
    (all > 0).then(|| format!("the provider refused or did not answer {}", count(all, "call")))
}

/// How many calls have only an estimate of their tokens, if any.
pub fn estimated_calls(summary: &Summary) -> Option<String> {
    let calls = summary.metrics.estimated_calls;
    (calls > 0).then(|| format!("{} estimated high", count(calls, "call")))
}

/// Where the agent may have changed files that the record does not show.
pub fn unrecorded_changes(summary: &Summary) -> Option<String> {
    listed(summary.unrecorded.iter().cloned())
        .map(|folders| format!("changes under {folders} are not recorded"))
}
