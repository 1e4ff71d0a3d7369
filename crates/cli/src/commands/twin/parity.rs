//! `twin parity`: shows where a twin differs from production.

use std::path::{Path, PathBuf};

use assurance::twin::Subject;
use assurance::twin::parity::{self, Guarding};
use assurance::twin::production::Production;
use assurance::twin::record::Folder;
use clap::{ArgGroup, Args};
use control::Home;
use range::Refusal;

use crate::failure::{Done, Failure};
use crate::load::records;
use crate::views::parity::show;

#[derive(Args)]
#[command(group(ArgGroup::new("production").required(true).multiple(true)))]
pub struct Arguments {
    /// The contract, or for `--guard` a change record
    file: PathBuf,
    /// Production's .mcp.json, config.toml or settings.json
    #[arg(long, value_name = "SETTINGS", group = "production")]
    from: Option<PathBuf>,
    /// A running guard, by its URL or its id
    #[arg(long, group = "production")]
    guard: Option<String>,
    /// For a record, trust this public key and no other
    #[arg(long, value_name = "FILE", requires = "guard")]
    key: Vec<PathBuf>,
}

pub fn run(home: &Home, Arguments { file, from, guard, key }: &Arguments, json: bool) -> Done {
    let mut rows = Vec::new();
    if let Some(settings) = from {
        rows = parity::compare(&Production::read(settings)?, &Subject::load(file)?.contract);
    }
    if let Some(guard) = guard {
        rows.extend(Guarding::of(guard, home)?.compare(&rules_of(home, file, key)?));
    }
    Ok(show(&rows, json))
}

/// The digest of the contract's rules, or of those that the record has verified.
fn rules_of(home: &Home, file: &Path, keys: &[PathBuf]) -> Result<String, Failure> {
    if Folder::at(file).is_none() {
        return Ok(range::rules_digest(&Subject::load(file)?.contract));
    }
    let Folder { record, .. } = records::open(home, file, keys)??;
    if !record.verified {
        return Err(Refusal::new("the record's change is not verified, so it vouches for no rules").into());
    }
    let unnamed = || Refusal::new("the record is from a release that named no rules").help("make it again");
    Ok(record.after.rules.ok_or_else(unnamed)?)
}
