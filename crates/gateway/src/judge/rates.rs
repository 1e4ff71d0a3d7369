//! When each class of effect was last used, as far back as the cap on its rate looks.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use contract::EffectClass;
use policy::{Policy, Spent};

use crate::sync::lock;

/// Clones share it.
#[derive(Clone, Default)]
pub(crate) struct Rates(Arc<Mutex<BTreeMap<EffectClass, VecDeque<Instant>>>>);

/// No other decision can use a rate until this is dropped.
pub(super) struct Held<'a>(MutexGuard<'a, BTreeMap<EffectClass, VecDeque<Instant>>>);

impl Rates {
    /// Tells `spent` how often each class has been used lately.
    pub(super) fn hold(&self, policy: &Policy, spent: &mut Spent) -> Held<'_> {
        let mut all = lock(&self.0);
        all.retain(|class, _| policy.rate_spans().any(|(capped, _)| capped == *class));
        for (class, span) in policy.rate_spans() {
            let moments = all.entry(class).or_default();
            while moments.pop_front_if(|moment| moment.elapsed() >= span).is_some() {}
            if let Some(used) = spent.effects.get_mut(class as usize) {
                used.lately = moments.len() as u64;
            }
        }
        Held(all)
    }
}

impl Held<'_> {
    pub fn count(&mut self, effects: &[EffectClass]) {
        for (_, moments) in self.0.iter_mut().filter(|(class, _)| effects.contains(class)) {
            moments.push_back(Instant::now());
        }
    }
}
