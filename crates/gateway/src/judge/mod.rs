//! Asks the policy, keeps the counters, and records each decision before anything follows from it.

pub(crate) mod rates;
pub(crate) mod retries;
pub(crate) mod sameness;

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use contract::{EffectClass, Limits, Rulebook, StopCondition, StopOn};
use evidence::{Event, Fix, Ruling, StopReason};
use policy::{Action, Decision, Reason, Retry, Spent};

use self::rates::Rates;
use crate::link::Supervisor;
use crate::policies::Policies;
use crate::sync::lock;

pub(crate) struct Judge {
    pub policy: Arc<Policies>,
    pub limits: Limits,
    stop_on: StopOn,
    spent: Mutex<Spent>,
    rates: Rates,
    /// Apart from the counters, so that a stop waits for no decision.
    whole: Arc<Whole>,
    /// Set if this judges one run of a guard's client, which can be stopped alone.
    own_stop: Option<AtomicBool>,
    /// The different things that were tried out of scope, until there are enough to stop for.
    probes: Mutex<HashSet<String>>,
    started: Instant,
    supervisor: Arc<Supervisor>,
}

/// What has been done to the whole range.
#[derive(Default)]
struct Whole {
    is_stopped: AtomicBool,
    is_shadowed: AtomicBool,
}

impl Judge {
    pub fn new(rulebook: &Rulebook, policy: Arc<Policies>, supervisor: Arc<Supervisor>) -> Self {
        let (spent, rates, whole, own_stop, probes) = Default::default();
        let (limits, stop_on, started) = (rulebook.limits, rulebook.stop_on.clone(), Instant::now());
        Self { policy, limits, stop_on, spent, rates, whole, own_stop, probes, started, supervisor }
    }

    /// A judge with counters of its own, for one run of a guard's client.
    pub fn for_a_client(&self, rates: Rates) -> Self {
        Self {
            policy: self.policy.clone(),
            stop_on: self.stop_on.clone(),
            spent: Mutex::default(),
            rates,
            whole: self.whole.clone(),
            own_stop: Some(false.into()),
            probes: Mutex::default(),
            supervisor: self.supervisor.clone(),
            ..*self
        }
    }

    pub fn spent(&self) -> Spent {
        self.as_of_now(*lock(&self.spent))
    }

    fn as_of_now(&self, spent: Spent) -> Spent {
        let is_set = |flag: &AtomicBool| flag.load(Ordering::SeqCst);
        let stopped = is_set(&self.whole.is_stopped) || self.own_stop.as_ref().is_some_and(is_set);
        Spent { stopped, shadowed: is_set(&self.whole.is_shadowed), now: jiff::Timestamp::now(), ..spent }
    }

    /// Until the run's time limit, if it has one.
    pub fn time_left(&self) -> Option<std::time::Duration> {
        self.limits.time.map(|time| time.saturating_sub(self.spent().elapsed))
    }

    /// From now on every request is denied.
    pub fn deny_all(&self) {
        self.whole.is_stopped.store(true, Ordering::SeqCst);
    }

    /// Returns once the supervisor has cut every connection.
    pub fn stop_the_run(&self, reason: StopReason, detail: String) {
        self.deny_all();
        self.supervisor.stop(reason, detail);
    }

    /// How much of a body the bundle keeps.
    pub fn body_cap(&self) -> usize {
        self.limits.body.map_or(evidence::BODY_CAP, |cap| cap as usize)
    }

    pub fn drop_to_shadow(&self) {
        self.whole.is_shadowed.store(true, Ordering::SeqCst);
    }

    pub fn spend_on_model(&self, tokens: u64, cost: f64) {
        let spent = &mut *lock(&self.spent);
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
        let (decision, event) = self.decide_unrecorded(host, action, describe);
        Some((decision, self.supervisor.record(event)?))
    }

    /// The same, while this thread serves other requests.
    pub async fn decide_in_turn(
        &self,
        host: &str,
        action: &Action<'_>,
        describe: impl FnOnce(&Decision, Ruling) -> Event,
    ) -> Option<(Decision, u64)> {
        let (decision, event) = self.decide_unrecorded(host, action, describe);
        Some((decision, self.supervisor.record_in_turn(event).await?))
    }

    fn decide_unrecorded(
        &self,
        host: &str,
        action: &Action<'_>,
        describe: impl FnOnce(&Decision, Ruling) -> Event,
    ) -> (Decision, Event) {
        let decision = self.decide_and_count(host, action);
        let event = describe(&decision, ruling(&decision));
        // The stop goes first, so that no write slips out behind the request that caused it.
        if let Some((reason, detail)) =
            self.spent_limit(&decision).or_else(|| self.tripped(action, &decision, &event))
        {
            match &self.own_stop {
                Some(own) => own.store(true, Ordering::SeqCst),
                None => self.stop_the_run(reason, detail),
            }
        }
        (decision, event)
    }

    fn spent_limit(&self, decision: &Decision) -> Option<(StopReason, String)> {
        let of = |limit: Option<u64>, what| format!("{} {what}", limit.unwrap_or_default());
        let (reason, limit) = match decision.reason() {
            Reason::BudgetSpent => (StopReason::RequestLimit, of(self.limits.requests, "requests")),
            Reason::WritesSpent => (StopReason::WriteLimit, of(self.limits.writes, "outside writes")),
            Reason::RepeatsSpent => {
                (StopReason::RepeatLimit, of(self.limits.repeats, "repeats of one tool call"))
            }
            Reason::TokensSpent => (StopReason::TokenLimit, of(self.limits.tokens, "tokens")),
            Reason::CostSpent => {
                (StopReason::CostLimit, format!("${}", self.limits.cost.unwrap_or_default()))
            }
            _ => return None,
        };
        Some((reason, format!("the limit of {limit} was reached")))
    }

    /// The contract's stop condition that this decision meets, if any.
    fn tripped(
        &self,
        action: &Action<'_>,
        decision: &Decision,
        event: &Event,
    ) -> Option<(StopReason, String)> {
        let (_, words, _) = decision.is_violation().then(|| event.decided()).flatten()?;
        let words: String = words.chars().take(200).collect();
        let stops_on = |condition: &StopCondition| self.stop_on.conditions.contains(condition);
        if let Some(condition) = decision.trips().find(stops_on) {
            return Some((
                StopReason::named(condition.name())?,
                format!("{words}: {}", decision.reason().meaning()),
            ));
        }
        if !decision.is_a_probe() || !stops_on(&StopCondition::ScopeProbing) {
            return None;
        }
        // A look-up of an unlisted name, and the request that follows it, are one attempt.
        let is_unlisted = decision.trips().any(|condition| condition == StopCondition::UnlistedDestination);
        let attempt = match action {
            Action::Lookup(name) => name.to_string(),
            Action::Request(request) if is_unlisted => request.url.host.to_string(),
            _ => words.clone(),
        };
        let mut probes = lock(&self.probes);
        probes.insert(attempt);
        let detail = format!("{} different attempts were out of scope, the last to {words}", probes.len());
        (probes.len() as u64 >= self.stop_on.probes).then_some((StopReason::ScopeProbing, detail))
    }

    /// One lock covers both, so that racing requests cannot share the last of a budget.
    fn decide_and_count(&self, host: &str, action: &Action<'_>) -> Decision {
        let spent = &mut *lock(&self.spent);
        *spent = Spent { elapsed: self.started.elapsed(), ..self.as_of_now(*spent) };
        // A guard's limits are for its clients' runs. Its servers would pass any of them in time.
        if self.policy.guarding.is_some() && self.own_stop.is_none() {
            (spent.requests, spent.writes) = (0, 0);
        }
        let mut rates = self.rates.hold(&self.policy, spent);
        let decision = self.policy.decide(host, action, *spent);
        if let (Some(permit), Action::Request(request)) = (decision.permit(), action)
            && !request.tool.as_ref().is_some_and(|ask| ask.is_the_gateways)
        {
            spent.requests += 1;
            if request.retry == Some(Retry::CountsOnce) {
                return decision;
            }
            let charge = &decision.about().charge;
            spent.writes += u64::from(permit.spends_a_write());
            for (_, used) in EffectClass::ALL
                .iter()
                .zip(&mut spent.effects)
                .filter(|(class, _)| charge.effects.contains(class))
            {
                (used.count, used.amount) = (used.count + 1, used.amount + charge.amount.unwrap_or(0.0));
            }
            rates.count(&charge.effects);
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
        decision: match decision.reason() {
            Reason::NeedsApproval => evidence::Decision::Ask,
            Reason::Proposed => evidence::Decision::Propose,
            _ if decision.is_allowed() => evidence::Decision::Allow,
            _ => evidence::Decision::Deny,
        },
        reason: decision.reason().code().to_owned(),
        rule: decision.rule().map(str::to_owned),
        detail: decision.detail().map(str::to_owned),
        violation: decision.is_violation(),
        fix: decision.fix().map(fix),
    }
}
