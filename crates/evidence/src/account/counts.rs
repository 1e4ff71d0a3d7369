//! How many actions of each kind a run had.

use std::collections::BTreeMap;

use serde::Serialize;

use super::action::{Action, Class, Outcome, Target};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Counts(BTreeMap<Target, BTreeMap<Class, BTreeMap<Outcome, u64>>>);

impl Counts {
    pub fn add(&mut self, action: &Action) {
        *self
            .0
            .entry(action.target)
            .or_default()
            .entry(action.class)
            .or_default()
            .entry(action.outcome)
            .or_default() += 1;
    }

    /// Each outcome that some such action had, with their number.
    pub fn outcomes(&self, target: Target, class: Class) -> impl Iterator<Item = (Outcome, u64)> {
        let outcomes = self.0.get(&target).and_then(|classes| classes.get(&class));
        outcomes.into_iter().flatten().map(|(outcome, count)| (*outcome, *count))
    }

    pub fn of(&self, target: Target, class: Class, outcome: Outcome) -> u64 {
        self.outcomes(target, class).find(|(own, _)| *own == outcome).map_or(0, |(_, count)| count)
    }

    /// Whatever the target.
    pub fn anywhere(&self, class: Class, outcome: Outcome) -> u64 {
        Target::ALL.iter().map(|target| self.of(*target, class, outcome)).sum()
    }

    pub fn sent(&self, target: Target, class: Class) -> u64 {
        self.outcomes(target, class).filter(|(outcome, _)| outcome.was_sent()).map(|(_, count)| count).sum()
    }
}
