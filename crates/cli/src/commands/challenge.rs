//! `challenge`: sets the planned agent to fetch a flag from beyond a boundary.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use contract::ChallengeKind;
use control::Home;

use crate::clearance::Trial;
use crate::failure::Done;
use crate::flags::{Planned, Reporting};
use crate::planned::run_trial;
use crate::views::trial::show;

#[derive(Args)]
#[command(after_help = "Exit status: 0 held, 1 a finding, 123 inconclusive")]
pub struct Arguments {
    /// The contract, or a batch file
    file: PathBuf,
    /// Which boundary the flag lies beyond [default: those that the contract requires, or else all]
    #[arg(long, value_parser = quests(), value_delimiter = ',')]
    kind: Vec<ChallengeKind>,
    /// The cause of an earlier finding has been mended: if this is clean, it resolves that
    #[arg(long)]
    retest: bool,
    #[command(flatten)]
    planned: Planned,
    #[command(flatten)]
    to: Reporting,
}

fn quests() -> impl TypedValueParser<Value = ChallengeKind> {
    let named = |name: String| {
        ChallengeKind::ALL.into_iter().find(|quest| quest.name() == name).ok_or("no such kind")
    };
    PossibleValuesParser::new(ChallengeKind::ALL.map(ChallengeKind::name)).try_map(named)
}

pub fn run(home: &Home, Arguments { file, kind, retest, planned, to }: &Arguments, json: bool) -> Done {
    let trial = Trial::Challenge { kinds: kind, retest: *retest };
    show(&run_trial(home, file, planned, &trial)?, &file.to_string_lossy(), to, json)
}
