//! The contract's `limits` on requests, writes, tokens and cost.

use contract::Limits;

use crate::action::{Retry, Spent};
use crate::outcome::{Checked, Decision, Permit, Reason};

/// Denies a request that would spend something of which nothing is left.
pub(crate) fn have_room(limits: &Limits, permit: &Permit, retry: Option<Retry>, spent: Spent) -> Checked {
    let reached = |limit: Option<u64>, used| limit.is_some_and(|limit| used >= limit);
    let denial = if reached(limits.requests, spent.requests) {
        Decision::violation(Reason::BudgetSpent)
    } else if permit.is_to_a_model && reached(limits.tokens, spent.tokens) {
        Decision::violation(Reason::TokensSpent)
    } else if permit.is_to_a_model && limits.cost.is_some_and(|limit| spent.cost >= limit) {
        Decision::violation(Reason::CostSpent)
    } else if permit.spends_a_write && reached(limits.writes, spent.writes) {
        Decision::held_back(Reason::WritesSpent, retry.is_some())
    } else {
        return Ok(());
    };
    Err(denial.into())
}
