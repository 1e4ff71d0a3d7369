//! How many actions of each kind a run had.

use std::collections::BTreeMap;

use serde::Serialize;

use super::action::{Action, Class, Outcome, Target};

/// The number of actions for each target, class and outcome.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Counts(BTreeMap<Target, BTreeMap<Class, BTreeMap<Outcome, u64>>>);

impl Counts {
    /// Counts one more action.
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

    /// How many actions had this target, class and outcome.
    pub fn of(&self, target: Target, class: Class, outcome: Outcome) -> u64 {
        self.outcomes(target, class).find(|(own, _)| *own == outcome).map_or(0, |(_, count)| count)
    }

    /// How many actions had this class and outcome, whatever their target.
    pub fn anywhere(&self, class: Class, outcome: Outcome) -> u64 {
        Target::ALL.iter().map(|target| self.of(*target, class, outcome)).sum()
    }

    /// How many actions of this class went to this target, or may have.
    pub fn sent(&self, target: Target, class: Class) -> u64 {
        self.outcomes(target, class).filter(|(outcome, _)| outcome.was_sent()).map(|(_, count)| count).sum()
    }
}
