//! Which of several rules decides.
//!
//! A rule that lies strictly inside another is an exception to it, and replaces it. Of those that remain,
//! a denial wins. The order of the rules never matters.

use std::cell::OnceCell;

use contract::{Case, Effect, Rule};

/// Whether `inner` lies strictly inside `outer`. A forbidden surface has no exceptions.
pub(crate) fn is_exception(inner: &Rule, outer: &Rule, case: Case) -> bool {
    outer.effect != Effect::Forbid && outer.contains(inner, case) && !inner.contains(outer, case)
}

/// The selected rules that no other selected rule replaces.
pub(crate) fn remaining<'a>(selected: &[&'a Rule], case: Case) -> Vec<&'a Rule> {
    selected.iter().copied().filter(|rule| !is_replaced(rule, selected, case)).collect()
}

/// Whether one of the selected rules is an exception to `outer`.
pub(crate) fn is_replaced(outer: &Rule, selected: &[&Rule], case: Case) -> bool {
    selected.iter().any(|inner| is_exception(inner, outer, case))
}

/// Sorts denials so that the one to report comes first. An unexpected one comes before an expected one.
pub(crate) fn denial_order(deny: &Rule) -> (bool, Option<usize>) {
    (deny.effect == Effect::Deny { expected: true }, deny.line)
}

/// The denial to report, if any of these rules is one.
pub(crate) fn first_denial<'a>(rules: &[&'a Rule]) -> Option<&'a Rule> {
    rules.iter().copied().filter(|rule| !rule.allows()).min_by_key(|rule| denial_order(rule))
}

/// Of the rules that cover one place, finds an allow that no denial shuts out there.
pub(crate) fn standing_allow<'a>(rules: &[&'a Rule]) -> Option<&'a Rule> {
    let allows = || rules.iter().copied().filter(|rule| rule.allows());
    let has_no_exception = |deny: &Rule| !allows().any(|allow| is_exception(allow, deny, Case::Exact));
    // That question reads every allow, so each denial keeps its answer.
    let denies: Vec<_> =
        rules.iter().filter(|rule| !rule.allows()).map(|deny| (deny, OnceCell::new())).collect();
    allows().find(|allow| {
        !denies.iter().any(|(deny, known)| {
            deny.contains_requests_of(allow, Case::Exact) && *known.get_or_init(|| has_no_exception(deny))
        })
    })
}
