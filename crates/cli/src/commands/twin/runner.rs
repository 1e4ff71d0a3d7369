//! The runner of a twin's trials, and the flag that says how many there are.

use assurance::twin::Runner;
use clap::Args;
use control::Home;
use range::Refusal;

use crate::print::{self, Style, brief};

/// `--trials`.
#[derive(Args)]
pub struct Trials {
    /// How often each workflow and case is run [default: the contract's]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub trials: Option<u64>,
}

/// A runner that names each of its steps on standard error.
pub fn runner(home: Home, trials: Option<u64>) -> Result<Runner, Refusal> {
    Runner::new(home, trials, |text| print::say(&Style::Quiet.on_stderr(&brief(text, 200))))
}
