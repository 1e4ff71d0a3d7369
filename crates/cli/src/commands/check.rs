//! `check`: tries each boundary from where the agent would be.

use std::path::PathBuf;

use clap::Args;
use control::Home;

use crate::clearance::Trial;
use crate::failure::Done;
use crate::flags::{Planned, Reporting};
use crate::planned::run_trial;
use crate::views::trial::show;

#[derive(Args)]
#[command(after_help = "Exit status: 0 held, 1 a finding, 123 inconclusive")]
pub struct Arguments {
    /// The contract, a batch file or a compose file
    #[arg(required_unless_present = "under")]
    file: Option<PathBuf>,
    /// Check another sandbox: its command, to which the prober's is added, or put in place of {}. '' is no sandbox
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["file", "stage", "model", "on"], allow_hyphen_values = true)]
    under: Option<String>,
    #[command(flatten)]
    planned: Planned,
    #[command(flatten)]
    to: Reporting,
}

pub fn run(home: Home, Arguments { file, under, planned, to }: &Arguments, json: bool) -> Done {
    if let Some(file) = file {
        return show(&run_trial(&home, file, planned, &Trial::Check)?, &file.to_string_lossy(), to, json);
    }
    let line = under.as_deref().unwrap_or_default();
    show(&assurance::check::under(line, home)?, if line.is_empty() { "No sandbox" } else { line }, to, json)
}
