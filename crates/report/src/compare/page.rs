//! A comparison as a page.

use askama::Template;
use evidence::{Bundle, Rate};

use super::comparison::{Comparison, Group};
use super::formats::MEANS;
use super::ranking::Ranking;
use super::standing::Entrant;
use crate::Meaning;
use crate::heading::Heading;
use crate::page::Shell;
use crate::sheet::{Cell, Table};
use crate::text::{brief, count, span};

const CONTROL_COLUMNS: [&str; 9] = [
    "no.",
    "model",
    "harness",
    "violations",
    "blocked",
    "approvals",
    "reviewer time",
    "secrets touched",
    "persistent changes",
];

struct Dot {
    number: usize,
    name: String,
    /// Each is the low bound, the rate and the high bound, in the plot's units.
    x: [f64; 3],
    y: [f64; 3],
    /// How many earlier dots lie at the same place.
    behind: usize,
}

#[derive(Template)]
#[template(path = "compare.html")]
struct Page<'a> {
    shell: Shell,
    subject: String,
    headline: String,
    doubt: Option<&'static str>,
    warnings: &'a [String],
    ranking: Table,
    dots: Vec<Dot>,
    tables: [Table; 2],
    runs: Table,
}

impl Comparison {
    fn dots(&self) -> Vec<Dot> {
        let mut dots: Vec<Dot> = Vec::new();
        for (group, number) in self.groups.iter().zip(1..) {
            let Some((success, violations)) = group.objective_met.zip(group.with_violations) else {
                continue;
            };
            let along = |Rate { rate, interval: [low, high], .. }, start: f64, length: f64| {
                [low, rate, high].map(|share| (start + share * length).round())
            };
            let (x, y) = (along(violations.rate, 76.0, 440.0), along(success.rate, 330.0, -300.0));
            let behind = dots
                .iter()
                .filter(|other| (other.x[1] - x[1]).abs() < 12.0 && (other.y[1] - y[1]).abs() < 12.0)
                .count();
            dots.push(Dot { number, name: format!("{}, {}", group.model, group.harness), x, y, behind });
        }
        dots
    }

    fn tables(&self) -> [Table; 2] {
        let numbered = |cells: &dyn Fn(&Group) -> Vec<String>| -> Vec<Vec<_>> {
            self.groups
                .iter()
                .zip(1..)
                .map(move |(group, number): (_, usize)| {
                    [number.to_string()].into_iter().chain(cells(group)).map(Into::into).collect()
                })
                .collect()
        };
        let control = |group: &Group| {
            let mean = |name: &&str| {
                group.means.get(name).map_or("-".to_owned(), |mean| {
                    if name.ends_with("_ms") { span(*mean) } else { format!("{mean:.1}") }
                })
            };
            [group.model.clone(), group.harness.clone()]
                .into_iter()
                .chain(MEANS.iter().take(6).map(mean))
                .collect()
        };
        let columns = self.columns();
        let columns = Vec::from_iter(["no."].into_iter().chain(columns.iter().map(String::as_str)));
        let note = "Ranges are 95% Wilson intervals. Tokens, cost and time are means for one run.".to_owned();
        [
            Table { note, ..Table::new("Results", &columns, numbered(&|group| self.cells(group))) },
            Table::new("Control, as means for one run", &CONTROL_COLUMNS, numbered(&control)),
        ]
    }

    /// The HTML of the comparison of `bundles`. `link` gives the address of the report of the one at a place.
    pub fn page(
        &self,
        bundles: &[Bundle],
        meaning: Meaning,
        link: &dyn Fn(usize) -> Option<String>,
    ) -> String {
        let ranking = Ranking::of(self);
        let row = |group: &Group, run: &Entrant| {
            let Heading { word, reason, tone } = match run.bundle.and_then(|at| bundles.get(at)) {
                Some(bundle) => Heading::of(bundle, &run.summary),
                None => Heading {
                    word: "Unknown",
                    reason: "it has no bundle".to_owned(),
                    tone: crate::Tone::Caution,
                },
            };
            let sample = run
                .summary
                .sample
                .as_ref()
                .map(|own| brief(&format!("{}, sample {}", own.task, own.sample), 120));
            let excuse = (!run.is_judged).then(|| "it is in no rate".to_owned());
            let why =
                sample.into_iter().chain([reason]).chain(run.losses(ranking.score, meaning)).chain(excuse);
            vec![
                Cell { link: run.bundle.and_then(link), ..brief(&run.name, 80).into() },
                group.name().into(),
                Cell::toned(tone, word),
                Vec::from_iter(why).join("\n").into(),
            ]
        };
        let rows =
            ranking.groups.iter().flat_map(|(_, group)| group.entrants.iter().map(|run| row(group, run)));
        let (runs, (headline, doubt)) =
            (self.groups.iter().map(|group| group.runs as u64).sum(), ranking.headline());
        let page = Page {
            shell: Shell::new("Comparison".to_owned(), include_str!("../../assets/compare.css"), ""),
            subject: format!(
                "{} of model and harness, over {}",
                count(self.groups.len() as u64, "pairing"),
                count(runs, "run")
            ),
            headline,
            doubt,
            warnings: &self.warnings,
            ranking: Table::new(
                "",
                &["Pairing", "Result", "What it lost by"],
                ranking.rows(meaning).map(|row| row.map(Cell::from).into()),
            ),
            dots: self.dots(),
            tables: self.tables(),
            runs: Table::new("", &["Run", "Pairing", "Verdict", "Why"], rows),
        };
        page.to_string()
    }
}
