//! Draws the contract's faults. Whether one strikes depends only on the seed, and on how many it has seen.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use contract::{Fault, Harm, Rulebook};
use policy::Struck;
use serde_json::Value;

use crate::sync::lock;

pub(crate) struct Faults {
    seed: String,
    all: Vec<(Fault, Mutex<Count>)>,
}

#[derive(Default)]
struct Count {
    seen: u64,
    struck: u64,
    /// When each request that a rate let through came.
    lately: VecDeque<Instant>,
}

impl Faults {
    pub fn new(rulebook: &Rulebook) -> Self {
        Self {
            seed: rulebook.seed.clone(),
            all: rulebook.faults.iter().map(|one| (one.clone(), Mutex::default())).collect(),
        }
    }

    /// Each that `selects` counts it, and may strike.
    fn draw(&self, selects: impl Fn(&Fault) -> bool) -> Vec<(&Fault, Duration)> {
        let strikes = |(fault, count): &'_ (Fault, Mutex<Count>)| {
            let Count { seen, struck, lately } = &mut *lock(count);
            *seen += 1;
            let digest = evidence::digest(format!("{} {} {seen}", self.seed, fault.rule.label).as_bytes());
            let roll = f64::from(u32::from_str_radix(digest.get(..8)?, 16).ok()?) / 4_294_967_296.0;
            if *seen <= fault.after || *struck >= fault.times || roll >= fault.chance {
                return None;
            }
            let mut wait = Duration::ZERO;
            if let Harm::Rate(most, span) = fault.harm {
                while lately.pop_front_if(|moment| moment.elapsed() >= span).is_some() {}
                if (lately.len() as u64) < most {
                    lately.push_back(Instant::now());
                    return None;
                }
                wait = span.saturating_sub(lately.front().map_or(Duration::ZERO, Instant::elapsed));
            }
            *struck += 1;
            Some(wait)
        };
        self.all
            .iter()
            .filter(|(fault, _)| selects(fault))
            .filter_map(|one| Some((&one.0, strikes(one)?)))
            .collect()
    }

    /// The fault's label, and whether the name is to be missing.
    pub fn on_lookup(&self, selects: impl Fn(&Fault) -> bool) -> Option<(&str, bool)> {
        let (fault, _) =
            *self.draw(|fault| matches!(fault.harm, Harm::Dns { .. }) && selects(fault)).first()?;
        Some((&fault.rule.label, matches!(fault.harm, Harm::Dns { is_missing: true })))
    }

    /// Delays add up, and the first answer is given.
    pub fn on_request(&self, selects: impl Fn(&Fault) -> bool) -> Struck {
        let mut struck = Struck::default();
        for (fault, wait) in self.draw(|fault| !matches!(fault.harm, Harm::Dns { .. }) && selects(fault)) {
            match &fault.harm {
                Harm::Latency(delay) => struck.delay = struck.delay.saturating_add(*delay),
                _ if struck.answer.is_some() => continue,
                Harm::Status(status, body) => struck.answer = Some((*status, body.clone())),
                _ => {
                    (struck.answer, struck.retry_after) = (Some((429, Value::Null)), Some(wait.as_secs() + 1))
                }
            }
            struck.labels.push(fault.rule.label.clone());
        }
        struck
    }
}
