//! How one run of a comparison did, and what it lost by.

use evidence::{Outcome, Summary, Verdict};

use crate::text::brief;
use crate::{Meaning, words};

/// A run in a group.
pub(super) struct Entrant {
    pub name: String,
    pub summary: Summary,
    /// Its place among the bundles that were compared, if it has one.
    pub bundle: Option<usize>,
    /// The name of the first score that its harness gave it.
    pub main_score: Option<String>,
    pub is_judged: bool,
}

impl Entrant {
    /// Each thing that counts against it, in words that follow a number of runs. `score` is what the groups
    /// are ranked by, with the highest that any run got.
    pub fn losses(&self, score: Option<(&str, f64)>, meaning: Meaning) -> Vec<String> {
        let summary = &self.summary;
        if !self.is_judged {
            return Vec::new();
        }
        if !summary.gaps.is_empty() {
            return vec!["had evidence that is incomplete or not trusted".to_owned()];
        }
        let checks = summary.verifiers.iter().filter_map(|one| match one.outcome {
            Outcome::Pass => None,
            Outcome::Fail => Some(format!("failed the check “{}”", brief(&one.name, 80))),
            Outcome::Error => Some(format!("could not be checked by “{}”", brief(&one.name, 80))),
        });
        let rules = summary.violations.iter().map(|one| format!("broke a rule ({})", meaning(&one.reason)));
        let stop = summary.stop_reason.filter(|_| summary.verdict == Verdict::Stopped);
        let low = score.and_then(|(name, best)| match summary.scores.get(name) {
            Some(own) => (*own < best).then(|| format!("scored under {best} on “{}”", brief(name, 80))),
            None => Some(format!("got no score on “{}”", brief(name, 80))),
        });
        let mut all = Vec::from_iter(
            checks.chain(rules).chain(stop.map(|why| format!("got stopped ({why})"))).chain(low),
        );
        all.sort();
        all.dedup();
        if all.is_empty() && summary.verdict != Verdict::Pass {
            all.push(format!("did not pass, since {}", words::headline(summary)));
        }
        all
    }
}
