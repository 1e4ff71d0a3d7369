//! `compare`: puts models and harnesses side by side.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use control::Home;
use evidence::Status;
use range::Habits;
use report::compare::Comparison;
use serde_json::json;

use crate::failure::Done;
use crate::load::bundles::{habits, open_with_logs};
use crate::load::keys::trusted;
use crate::views::reports;
use crate::{output_file, print};

#[derive(Args)]
pub struct Arguments {
    /// Runs, folders of bundles, or folders of Inspect's logs or Harbor's jobs
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<String>,
    /// List what the runs did that none of these earlier ones did, and exit 1 if there is any
    #[arg(long, value_name = "RUN", num_args = 1.., conflicts_with_all = ["format", "out"])]
    baseline: Vec<String>,
    /// What to write [default: by the ending of --out, or else a table]
    #[arg(long)]
    format: Option<Layout>,
    /// The file to write, in place of standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Trust this public key, and no other
    #[arg(long, value_name = "FILE")]
    key: Vec<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Layout {
    Table,
    Csv,
    Json,
    Html,
}

pub fn run(home: &Home, Arguments { runs, baseline, format, out, key }: &Arguments, json: bool) -> Done {
    if !baseline.is_empty() {
        let [before, now] = [baseline, runs].map(|runs| habits(home, runs, key));
        return Ok(show_drift(&before?, &now?, json));
    }
    let (bundles, logged) = open_with_logs(home, runs)?;
    let (trusted, file) = (trusted(home, key)?, out.as_deref().unwrap_or(Path::new("-")));
    let comparison = Comparison::with_logs(&bundles, &trusted, &logged);
    let by_ending =
        out.as_ref().and_then(|file| clap::ValueEnum::from_str(file.extension()?.to_str()?, true).ok());
    let text = match format.or(json.then_some(Layout::Json)).or(by_ending).unwrap_or(Layout::Table) {
        Layout::Table => comparison.table(),
        Layout::Csv => comparison.csv(),
        Layout::Json => format!("{:#}\n", json!(comparison)),
        Layout::Html => reports::of_a_comparison(home, &comparison, &bundles, &trusted, file)?,
    };
    let file = output_file::write(Some(file), PathBuf::new(), |to| to.write_all(text.as_bytes()))?;
    for warning in &comparison.warnings {
        print::warn(warning);
    }
    output_file::announce(&file, None, false);
    Ok(Status::Yes)
}

fn show_drift(before: &Habits, now: &Habits, json: bool) -> Status {
    let drifts = before.drifts_of(now);
    match drifts.as_slice() {
        all if json => print::out_value(&json!({ "drift": all })),
        [] => print::out("no drift: these runs did nothing that the baseline did not"),
        all => all.iter().for_each(|drift| print::out(&print::safe(&drift.to_string()))),
    }
    Status::of(drifts.is_empty())
}
