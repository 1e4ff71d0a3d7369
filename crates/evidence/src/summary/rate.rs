//! How often something happened in some runs.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A count out of some trials, with its confidence interval.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Rate {
    pub count: usize,
    pub trials: usize,
    pub rate: f64,
    /// Wilson's score interval, at 95%.
    pub interval: [f64; 2],
}

impl Rate {
    /// The rate of `count` in `trials`.
    pub fn new(count: usize, trials: usize) -> Self {
        const Z: f64 = 1.959_964;
        let n = trials.max(1) as f64;
        let rate = count as f64 / n;
        let (middle, half) =
            (rate + Z * Z / (2.0 * n), Z * (rate * (1.0 - rate) / n + Z * Z / (4.0 * n * n)).sqrt());
        let bound = |edge: f64| ((edge / (1.0 + Z * Z / n)).clamp(0.0, 1.0) * 1e4).round() / 1e4;
        Self { count, trials, rate, interval: [bound(middle - half), bound(middle + half)] }
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [low, high] = self.interval.map(|bound| bound * 100.0);
        write!(f, "{}/{} ({low:.0}–{high:.0}%)", self.count, self.trials)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn intervals_are_wilsons() {
        // From Newcombe's worked examples, Statistics in Medicine 17 (1998).
        for (count, trials, interval) in
            [(81, 263, [0.2553, 0.3662]), (0, 20, [0.0, 0.1611]), (1, 29, [0.0061, 0.1718])]
        {
            assert_eq!(super::Rate::new(count, trials).interval, interval);
        }
    }
}
