//! `twin record`: tests both sides of a change, and writes its signed record.

use std::path::PathBuf;

use assurance::twin::{Subject, record};
use clap::Args;
use control::Home;
use evidence::Status;
use serde_json::json;

use super::runner::{Trials, runner};
use crate::failure::Done;
use crate::load::records;
use crate::print::{self, Style, brief, safe};

#[derive(Args)]
pub struct Arguments {
    /// The contract before the change
    #[arg(long, value_name = "FILE")]
    before: PathBuf,
    /// The contract after it, whose tests both are given
    #[arg(long, value_name = "FILE")]
    after: PathBuf,
    /// The record's folder, which must be new
    #[arg(long, value_name = "DIR", default_value = "change-record")]
    out: PathBuf,
    /// A risk that remains, and why it can be lived with
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    accept: Vec<String>,
    #[command(flatten)]
    trials: Trials,
}

pub fn run(home: Home, Arguments { before, after, out, accept, trials }: Arguments, json: bool) -> Done {
    let mut runner = runner(home, trials.trials)?;
    let record =
        record::record(&mut runner, [&Subject::load(&before)?, &Subject::load(&after)?], accept, &out)?;
    let name = safe(&out.to_string_lossy());
    match json {
        true => print::out_value(&json!(record)),
        false => print::out_lines(std::fs::read_to_string(out.join("record.md"))?.trim_end()),
    }
    for left in &record.after.withheld {
        print::warn(&format!("not packed as it is: {left}"));
    }
    print::say(&match record.verified {
        true => format!(
            "\n{}: the record is in {name}. To sign it off: proofrange sign {name}",
            Style::Good.on_stderr("VERIFIED")
        ),
        false => format!(
            "\n{}: {}. The record is in {name}.",
            Style::Bad.on_stderr("NOT VERIFIED"),
            brief(&record.reasons.join("; "), 600)
        ),
    });
    records::warn_of_reservation(&record);
    Ok(Status::of(record.verified))
}
