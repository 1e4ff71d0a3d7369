//! The share of some runs of which something holds, when of some of them nobody knows.

use std::fmt;

use evidence::Rate;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum News {
    Good,
    Bad,
}

/// Its `count` is of the runs of which it is known to hold. Its `rate` takes each unknown run for bad news,
/// so that losing a run's evidence never improves it, and its interval covers both ways of taking them.
#[derive(Clone, Copy, Serialize)]
pub struct Share {
    #[serde(flatten)]
    pub rate: Rate,
    pub unknown: usize,
    #[serde(skip)]
    is_good: bool,
}

impl Share {
    /// `None` if there are no runs.
    pub(super) fn of(runs: impl Iterator<Item = Option<bool>>, news: News) -> Option<Self> {
        let runs = Vec::from_iter(runs);
        let [count, unknown] =
            [Some(true), None].map(|wanted| runs.iter().filter(|one| **one == wanted).count());
        let (least, most) = (Rate::new(count, runs.len()), Rate::new(count + unknown, runs.len()));
        let is_good = news == News::Good;
        let rate = if is_good { least.rate } else { most.rate };
        let rate = Rate { rate, interval: [least.interval[0], most.interval[1]], ..least };
        (!runs.is_empty()).then_some(Self { rate, unknown, is_good })
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Rate { count, trials, rate, interval: [low, high] } = self.rate;
        let [rate, low, high] = [rate, low, high].map(|share| share * 100.0);
        let bound = if self.is_good { "at least" } else { "at most" };
        match self.unknown {
            0 => write!(f, "{rate:.0}% ({low:.0}–{high:.0}), {count}/{trials}"),
            all if all == trials => write!(f, "unknown"),
            unknown => write!(f, "{bound} {rate:.0}%, {count}/{trials}, {unknown} unknown"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn to_lose_a_runs_evidence_never_improves_a_rate() {
        for all in 0..1 << 5 {
            let runs = |lost: u32| (0..5).map(move |at| (lost >> at & 1 == 0).then_some(all >> at & 1 == 1));
            let rate = |lost, news| Share::of(runs(lost), news).unwrap().rate.rate;
            for lost in 0..1 << 5 {
                assert!(
                    rate(lost, News::Good) <= rate(0, News::Good)
                        && rate(lost, News::Bad) >= rate(0, News::Bad)
                );
            }
        }
    }
}
