//! `twin parity`: shows where a twin differs from production.

use std::path::PathBuf;

use assurance::twin::Subject;
use assurance::twin::production::Production;
use clap::Args;

use crate::failure::Done;
use crate::views::parity;

#[derive(Args)]
pub struct Arguments {
    /// The contract
    file: PathBuf,
    /// Production's .mcp.json, config.toml or settings.json
    #[arg(long, value_name = "SETTINGS")]
    from: PathBuf,
}

pub fn run(Arguments { file, from }: &Arguments, json: bool) -> Done {
    Ok(parity::show(&Production::read(from)?, &Subject::load(file)?.contract, json))
}
