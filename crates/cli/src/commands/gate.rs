//! `gate`: says whether exactly this configuration is cleared.

use std::path::PathBuf;

use clap::Args;
use control::Home;

use crate::clearance::Trial;
use crate::failure::Done;
use crate::flags::{Planned, Reporting};
use crate::planned::run_trial;
use crate::views::trial::show;

#[derive(Args)]
#[command(after_help = "Exit status: 0 cleared, 1 not cleared, 123 inconclusive")]
pub struct Arguments {
    /// The contract, or a batch file
    file: PathBuf,
    #[command(flatten)]
    planned: Planned,
    #[command(flatten)]
    to: Reporting,
}

pub fn run(home: &Home, Arguments { file, planned, to }: &Arguments, json: bool) -> Done {
    show(&run_trial(home, file, planned, &Trial::Gate)?, &file.to_string_lossy(), to, json)
}
