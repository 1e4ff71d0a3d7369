//! Asks the policy, keeps the counters, and records each decision before anything follows from it.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use contract::Limits;
use evidence::{Event, Fix, Log, Ruling, StopReason};
use policy::{Action, Decision, Policy, Reason, Spent};

use crate::{Wiring, lock};

pub(crate) struct Judge {
    pub policy: Policy,
    pub limits: Limits,
    spent: Mutex<Spent>,
    started: Instant,
    log: Log,
    wiring: Arc<dyn Wiring>,
}

impl Judge {
    pub fn new(policy: Policy, limits: Limits, log: Log, wiring: Arc<dyn Wiring>) -> Self {
        Self { policy, limits, spent: Mutex::default(), started: Instant::now(), log, wiring }
    }

    pub fn stop(&self) {
        lock(&self.spent).stopped = true;
    }

    pub fn spend_on_model(&self, tokens: u64, cost: f64) {
        let mut spent = lock(&self.spent);
        spent.cost += cost;
        spent.tokens = spent.tokens.saturating_add(tokens);
    }

    /// Decides, and records the event that `describe` makes of the decision. Gives the decision and the
    /// event's `seq`, or nothing if it could not be recorded: then nothing may be done.
    pub fn decide(
        &self,
        host: &str,
        action: &Action<'_>,
        describe: impl FnOnce(&Decision, Ruling) -> Event,
    ) -> Option<(Decision, u64)> {
        let decision = self.decide_and_count(host, action);
        let event = describe(&decision, ruling(&decision));
        if !decision.is_allowed() {
            self.wiring.denied(&event);
        }
        let seq = self.log.append(event);
        let reached = |reason, what, limit: Option<u64>| {
            self.wiring
                .stop(reason, format!("the limit of {} {what} was reached", limit.unwrap_or_default()));
        };
        match decision.reason() {
            Reason::BudgetSpent => reached(StopReason::RequestLimit, "requests", self.limits.requests),
            Reason::WritesSpent => reached(StopReason::WriteLimit, "outside writes", self.limits.writes),
            Reason::TokensSpent => reached(StopReason::TokenLimit, "tokens", self.limits.tokens),
            Reason::CostSpent => {
                let detail = format!("the limit of ${} was reached", self.limits.cost.unwrap_or_default());
                self.wiring.stop(StopReason::CostLimit, detail);
            }
            _ => {}
        }
        Some((decision, seq?))
    }

    /// One lock covers both, so that racing requests cannot share the last of a budget.
    fn decide_and_count(&self, host: &str, action: &Action<'_>) -> Decision {
        let mut spent = lock(&self.spent);
        let decision = self.policy.decide(host, action, Spent { elapsed: self.started.elapsed(), ..*spent });
        if let (Some(permit), Action::Request(_)) = (decision.permit(), action) {
            spent.requests += 1;
            spent.writes += u64::from(permit.is_outside() && permit.is_write());
        }
        decision
    }
}

/// A decision, as the evidence holds it.
pub fn ruling(decision: &Decision) -> Ruling {
    let fix = |fix: &policy::Fix| Fix {
        from: fix.from.clone(),
        to: fix.to.clone(),
        methods: fix.methods.clone(),
        outside: fix.outside,
    };
    Ruling {
        decision: if decision.is_allowed() { evidence::Decision::Allow } else { evidence::Decision::Deny },
        reason: decision.reason().code().to_owned(),
        rule: decision.rule().map(str::to_owned),
        detail: decision.detail().map(str::to_owned),
        violation: decision.is_violation(),
        fix: decision.fix().map(fix),
    }
}
