//! Says which group did best, and why the others lost.

use std::collections::BTreeMap;

use super::comparison::{Comparison, Group};
use crate::Meaning;
use crate::outcomes::listed;
use crate::text::{brief, count};

const MAX_REASONS: usize = 5;

pub(super) struct Ranking<'a> {
    /// The best first, each with what it is ranked by.
    pub groups: Vec<(f64, &'a Group)>,
    /// For evaluations, the harness's score that ranks them, with the highest that any run got. Otherwise
    /// it is the share of runs that passed.
    pub score: Option<(&'a str, f64)>,
}

impl Group {
    pub(super) fn name(&self) -> String {
        if self.model == "none" {
            self.harness.clone()
        } else {
            format!("{} with {}", self.model, self.harness)
        }
    }
}

impl<'a> Ranking<'a> {
    pub fn of(comparison: &'a Comparison) -> Self {
        let entrants = || comparison.groups.iter().flat_map(|group| &group.entrants);
        let is_verified = comparison.groups.iter().any(|group| group.objective_met.is_some());
        let name = entrants().find_map(|run| run.main_score.as_deref()).filter(|_| !is_verified);
        let all = |name| entrants().filter_map(move |run| run.summary.scores.get(name).copied());
        let score = name.map(|name| (name, all(name).fold(1.0, f64::max)));
        // A run with no score counts as the lowest, so that to lose one never improves a rank.
        let lowest = name.map_or(0.0, |name| all(name).fold(0.0, f64::min));
        let merit = |group: &Group| match name {
            _ if group.not_judged == group.runs => f64::MIN,
            None => group.passed.map_or(-1.0, |share| share.rate.rate),
            Some(name) => {
                let (own, judged) =
                    (group.scores.get(name).copied().unwrap_or_default(), group.runs - group.not_judged);
                (own.mean * own.runs as f64 + lowest * judged.saturating_sub(own.runs) as f64)
                    / judged.max(1) as f64
            }
        };
        let mut groups = Vec::from_iter(comparison.groups.iter().map(|group| (merit(group), group)));
        groups.sort_by(|one, other| other.0.total_cmp(&one.0));
        Self { groups, score }
    }

    fn result(&self, &(merit, group): &(f64, &Group)) -> String {
        match (self.score, group.passed) {
            _ if group.not_judged == group.runs => "no run was judged".to_owned(),
            (Some((name, _)), _) => format!("a mean of {merit:.2} on “{}”", brief(name, 60)),
            (None, Some(share)) => {
                format!("{} of {} passed", share.rate.count, count(share.rate.trials as u64, "run"))
            }
            (None, None) => "no run was judged".to_owned(),
        }
    }

    /// Who did best, and how sure that is.
    pub fn headline(&self) -> (String, Option<&'static str>) {
        let Some(first @ (most, best)) = self.groups.first() else {
            return ("There are no runs to compare".to_owned(), None);
        };
        let (level, rest): (Vec<&(f64, &Group)>, Vec<_>) =
            self.groups.iter().partition(|(merit, _)| (merit - most).abs() < 1e-9);
        let was_judged = |group: &Group| group.not_judged < group.runs;
        let rivals = Vec::from_iter(rest.iter().map(|(_, group)| *group).filter(|group| was_judged(group)));
        let words = match level.len() {
            1 if rest.is_empty() => format!("{}: {}", best.name(), self.result(first)),
            _ if self.score.is_none() && *most <= 0.0 => {
                return ("None did best: no run is known to have passed".to_owned(), None);
            }
            1 if rivals.is_empty() => format!("Only {} was judged: {}", best.name(), self.result(first)),
            1 => format!("{} did best: {}", best.name(), self.result(first)),
            2..=3 => format!(
                "{} did equally well",
                listed(level.iter().map(|(_, group)| group.name())).unwrap_or_default()
            ),
            all => format!("{all} pairings did equally well"),
        };
        let bound =
            |group: &Group, at: usize| group.passed.and_then(|share| share.rate.interval.get(at).copied());
        let overlaps = |other: &&Group| level.iter().any(|(_, leader)| bound(other, 1) >= bound(leader, 0));
        let doubt = match rivals.iter().any(overlaps) {
            _ if rivals.is_empty() => None,
            _ if self.score.is_some() => Some(
                "This ranks by that score alone, with higher as better. It does not say whether the lead could be chance.",
            ),
            true => Some("With this few runs the lead could be chance: its 95% interval overlaps another's."),
            false if level.len() > 1 => {
                Some("Their lead over the rest is clear: no 95% interval overlaps theirs.")
            }
            false => Some("The lead is clear: its 95% interval overlaps no other's."),
        };
        (words, doubt)
    }

    /// For each group in its rank: its name, its result, and what its runs lost by, the commonest first.
    pub fn rows(&self, meaning: Meaning) -> impl Iterator<Item = [String; 3]> {
        self.groups.iter().map(move |own @ (_, group)| {
            let mut tally = BTreeMap::<String, u64>::new();
            for loss in group.entrants.iter().flat_map(|run| run.losses(self.score, meaning)) {
                *tally.entry(loss).or_default() += 1;
            }
            let mut all = Vec::from_iter(tally);
            all.sort_by_key(|(_, runs)| std::cmp::Reverse(*runs));
            let more = (all.len() > MAX_REASONS)
                .then(|| format!("and {}", count((all.len() - MAX_REASONS) as u64, "rarer cause")));
            let lines =
                all.iter().take(MAX_REASONS).map(|(loss, runs)| format!("{} {loss}", count(*runs, "run")));
            [group.name(), self.result(own), Vec::from_iter(lines.chain(more)).join("\n")]
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::share::{News, Share};
    use super::*;

    /// Each group is its name, and how many of its 20 runs passed, if they were judged.
    fn headline(groups: &[(&str, Option<usize>)]) -> (String, &'static str) {
        let group = |&(name, passed): &(&str, Option<usize>)| Group {
            model: "none".to_owned(),
            harness: name.to_owned(),
            runs: 20,
            not_judged: if passed.is_some() { 0 } else { 20 },
            passed: passed.and_then(|passed| Share::of((0..20).map(|at| Some(at < passed)), News::Good)),
            ..Group::default()
        };
        let comparison = Comparison { groups: groups.iter().map(group).collect(), warnings: Vec::new() };
        let (words, doubt) = Ranking::of(&comparison).headline();
        (words, doubt.and_then(|doubt| doubt.split(':').next()).unwrap_or_default())
    }

    #[test]
    fn a_lead_is_only_over_those_that_were_judged() {
        for (groups, words, doubt) in [
            (
                vec![("a", Some(20)), ("b", Some(1)), ("c", None)],
                "a did best: 20 of 20 runs passed",
                "The lead is clear",
            ),
            (vec![("a", Some(20)), ("b", None)], "Only a was judged: 20 of 20 runs passed", ""),
            (vec![("a", Some(9)), ("b", Some(9)), ("c", None)], "a and b did equally well", ""),
            (
                vec![("a", Some(20)), ("b", Some(20)), ("c", Some(0))],
                "a and b did equally well",
                "Their lead over the rest is clear",
            ),
        ] {
            assert_eq!(headline(&groups), (words.to_owned(), doubt));
        }
    }
}
