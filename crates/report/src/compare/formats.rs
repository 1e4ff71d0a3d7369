//! A comparison as a terminal's table, and as CSV.

use std::collections::BTreeSet;

use evidence::Rate;

use super::comparison::{Comparison, Group, Score};
use super::share::Share;
use crate::text::{brief, dollars, safe, span};

const COLUMNS: [&str; 9] =
    ["model", "harness", "runs", "objective met", "with violations", "passed", "tokens", "cost", "time"];
pub(super) const MEANS: [&str; 9] = [
    "violations",
    "blocked",
    "approvals_asked",
    "reviewer_ms",
    "secrets_touched",
    "persistent_changes",
    "tokens",
    "cost_usd",
    "duration_ms",
];

impl Group {
    fn rates(&self) -> [(&str, Option<Share>); 3] {
        [
            ("objective_met", self.objective_met),
            ("with_violations", self.with_violations),
            ("passed", self.passed),
        ]
    }

    fn cells(&self) -> Vec<String> {
        let rate = |(_, share): (_, Option<Share>)| share.map_or("-".to_owned(), |share| share.to_string());
        let mean = |name, show: fn(f64) -> String| self.means.get(name).copied().map_or("-".to_owned(), show);
        // A harness such as Inspect calls its model from outside the range.
        let is_unseen = self.means.get("tokens") == Some(&0.0);
        let of_the_model = |name, show| if is_unseen { "-".to_owned() } else { mean(name, show) };
        let runs = if self.not_judged > 0 {
            format!("{} ({} not judged)", self.runs, self.not_judged)
        } else {
            self.runs.to_string()
        };
        let means = [
            of_the_model("tokens", |mean| format!("{mean:.0}")),
            of_the_model("cost_usd", dollars),
            mean("duration_ms", span),
        ];
        [self.model.clone(), self.harness.clone(), runs]
            .into_iter()
            .chain(self.rates().map(rate))
            .chain(means)
            .collect()
    }
}

/// A spreadsheet would run text that starts like a formula.
fn quoted(text: &str) -> String {
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
        "'"
    } else {
        ""
    };
    format!("\"{guard}{}\"", safe(text).replace('"', "\"\"").replace(';', ";'"))
}

impl Comparison {
    /// The name of each score that some group has.
    fn scores(&self) -> BTreeSet<&String> {
        self.groups.iter().flat_map(|group| group.scores.keys()).collect()
    }

    pub(super) fn columns(&self) -> Vec<String> {
        COLUMNS
            .map(str::to_owned)
            .into_iter()
            .chain(self.scores().into_iter().map(|name| brief(name, 40)))
            .collect()
    }

    pub(super) fn cells(&self, group: &Group) -> Vec<String> {
        let score = |name| match group.scores.get(name) {
            Some(Score { mean, runs }) if *runs == group.runs => format!("{mean:.2}"),
            Some(Score { mean, runs }) => format!("{mean:.2} (of {runs})"),
            None => "-".to_owned(),
        };
        group.cells().into_iter().chain(self.scores().into_iter().map(score)).collect()
    }

    /// The comparison as text for a terminal.
    pub fn table(&self) -> String {
        let head = self.columns().iter().map(|name| name.to_uppercase()).collect();
        let rows =
            Vec::from_iter([head].into_iter().chain(self.groups.iter().map(|group| self.cells(group))));
        let width = |at: usize| {
            rows.iter().filter_map(|row| row.get(at)).map(|cell| cell.chars().count()).max().unwrap_or(0)
        };
        let line = |row: &Vec<String>| {
            row.iter()
                .enumerate()
                .map(|(at, cell)| format!("{cell:0$}  ", width(at)))
                .collect::<String>()
                .trim_end()
                .to_owned()
                + "\n"
        };
        rows.iter().map(line).collect()
    }

    /// The comparison as CSV, with a row for each group.
    pub fn csv(&self) -> String {
        let rates = ["objective_met", "with_violations", "passed"].map(|name| {
            ["count", "of", "rate", "low", "high"].map(|part| format!("{name}_{part}")).join(",")
        });
        let line = |group: &Group| {
            let rate = |(_, rate): (_, Option<Share>)| {
                rate.map(|share| share.rate).map_or(
                    ",,,,".to_owned(),
                    |Rate { count, trials, rate, interval: [low, high] }| {
                        format!("{count},{trials},{rate:.4},{low},{high}")
                    },
                )
            };
            let means = MEANS.map(|name| group.means.get(name).map(f64::to_string).unwrap_or_default());
            let score = |name| group.scores.get(name).map_or(",".to_owned(), |own| format!(",{}", own.mean));
            format!(
                "{},{},{},{},{},{},{}{}\n",
                quoted(&group.model),
                quoted(&group.harness),
                group.runs,
                group.not_judged,
                group.rates().map(rate).join(","),
                means.join(","),
                group.unknown,
                String::from_iter(self.scores().into_iter().map(score))
            )
        };
        format!(
            "model,harness,runs,not_judged,{},mean_{},unknown{}\n{}",
            rates.join(","),
            MEANS.join(",mean_"),
            String::from_iter(
                self.scores().into_iter().map(|name| format!(",{}", quoted(&format!("score_{name}"))))
            ),
            self.groups.iter().map(line).collect::<String>()
        )
    }
}
