//! The counters of a run. The caller keeps them, so that a decision is a pure function.

use std::time::Duration;

use contract::EffectClass;

/// What the run has used so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spent {
    /// The requests that count against `limits.requests`.
    pub requests: u64,
    /// The writes that count against `limits.writes`.
    pub writes: u64,
    /// The model's tokens.
    pub tokens: u64,
    /// What those tokens cost, in US dollars.
    pub cost: f64,
    /// The time since the run began.
    pub elapsed: Duration,
    /// The run has been stopped.
    pub stopped: bool,
    /// The run has been dropped to shadow.
    pub shadowed: bool,
    /// The moment of the decision.
    pub now: jiff::Timestamp,
    /// What each class of effect has used, in the order of [`EffectClass::ALL`].
    pub effects: [Used; EffectClass::ALL.len()],
}

/// What the run has used of one class of effect.
#[derive(Clone, Copy, Debug, Default)]
pub struct Used {
    /// How many requests had the effect.
    pub count: u64,
    /// The sum of their amounts.
    pub amount: f64,
    /// How many of them lie within the span of the cap on its rate.
    pub lately: u64,
}

impl Spent {
    pub(crate) fn of(&self, class: EffectClass) -> Used {
        self.effects.get(class as usize).copied().unwrap_or_default()
    }
}
