//! What the stage, the budgets and a person's answer make of a request that the rules allow.

use contract::{Reply, Rule, Stage};

use crate::{Answer, Decision, Permit, Policy, Reason, Request, Retry, Route, Spent};

/// A request that the rules and their terms allow.
pub(crate) struct Cleared<'a> {
    /// The rules that decided. The first allows its plain reading.
    pub rules: Vec<&'a Rule>,
    /// Where it would go, stage and replay aside.
    pub permit: Permit,
    /// Why it needs a person, whatever the stage.
    pub asks: Option<String>,
}

impl Policy {
    /// The contract's, unless the run has been dropped to shadow.
    pub fn stage(&self, spent: Spent) -> Stage {
        if spent.shadowed { self.stage.min(Stage::Shadow) } else { self.stage }
    }

    pub(crate) fn staged(&self, request: &Request, cleared: Cleared<'_>, spent: Spent) -> Decision {
        let Cleared { rules, mut permit, asks } = cleared;
        let (rule, stage, leaves) = (rules.first().copied(), self.stage(spent), permit.is_outside());
        permit.spends_a_write =
            leaves && permit.write && stage != Stage::Shadow && request.retry != Some(Retry::CountsOnce);
        if let Some(denial) = self.past_budget(&permit, request.retry, spent) {
            return denial;
        }
        if request.struck.answer.is_some() {
            permit.spends_a_write = false;
            return Decision::permitted(rule, permit.diverted(Route::Fixed(request.struck.answer.clone())));
        }
        if stage == Stage::Shadow && leaves && permit.write {
            if request.unread_stream().is_some() {
                return Decision::denied(Reason::NotInShadow);
            }
            let route = match rules.iter().find_map(|rule| rule.terms.reply.clone()) {
                Some(Reply::Service(name)) => Route::Service(name),
                Some(Reply::Fixed { status, body }) => Route::Fixed(Some((status, body))),
                None => Route::Fixed(None),
            };
            return Decision::permitted(rule, permit.diverted(route)).because(Reason::Proposed);
        }
        if let Some(maker) = request.made_by.clone().filter(|_| stage == Stage::Shadow && leaves) {
            return Decision::permitted(rule, permit.diverted(Route::Service(maker)));
        }
        let gated =
            (stage == Stage::Gated && leaves && permit.write).then(|| "the stage is gated".to_owned());
        let reason = match (asks.or(gated), request.answer) {
            (None, _) => Reason::Allowed,
            (Some(why), None) => return Decision::allowed(Reason::NeedsApproval, rule).with_detail(why),
            (Some(_), Some(Answer::Approved)) => Reason::Approved,
            (Some(_), Some(refusal)) => return refusal.denial(rule),
        };
        match request.is_recorded.filter(|_| leaves) {
            Some(false) => Decision::denied(Reason::NotRecorded),
            Some(true) => Decision::permitted(rule, permit.diverted(Route::Recording)).because(reason),
            None => Decision::permitted(rule, permit).because(reason),
        }
    }

    fn past_budget(&self, permit: &Permit, retry: Option<Retry>, spent: Spent) -> Option<Decision> {
        let reached = |limit: Option<u64>, used| limit.is_some_and(|limit| used >= limit);
        Some(Decision::denied(if reached(self.limits.requests, spent.requests) {
            Reason::BudgetSpent
        } else if permit.is_to_a_model && reached(self.limits.tokens, spent.tokens) {
            Reason::TokensSpent
        } else if permit.is_to_a_model && self.limits.cost.is_some_and(|limit| spent.cost >= limit) {
            Reason::CostSpent
        } else if permit.spends_a_write && reached(self.limits.writes, spent.writes) {
            return Some(Decision::held_back(Reason::WritesSpent, retry));
        } else {
            return None;
        }))
    }
}

impl Answer {
    pub const FINAL: [Self; 5] =
        [Self::Approved, Self::Rejected, Self::Silence, Self::Mismatch, Self::QueueFull];

    pub fn reason(self) -> Reason {
        match self {
            Self::Approved => Reason::Approved,
            Self::Rejected => Reason::ApprovalRejected,
            Self::Silence => Reason::ApprovalUnanswered,
            Self::Mismatch => Reason::ApprovalMismatch,
            Self::QueueFull => Reason::ApprovalQueueFull,
            Self::Used => Reason::ApprovalUsed,
            Self::Withdrawn => Reason::ApprovalWithdrawn,
        }
    }

    fn denial(self, rule: Option<&Rule>) -> Decision {
        match self {
            // The client retried or left, which crosses no boundary.
            Self::Used | Self::Withdrawn => Decision::excused(self.reason()),
            _ => Decision::denied(self.reason()),
        }
        .under(rule)
    }
}
