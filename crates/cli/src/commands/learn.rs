//! `learn`: prints a run's contract, with its wide rules narrowed to what some runs were let do.

use std::io::Write;
use std::path::{Path, PathBuf};

use assurance::Statements;
use assurance::learn::{Learnt, learn};
use clap::Args;
use control::Home;
use evidence::Status;
use range::Refusal;
use serde_json::json;

use crate::failure::Done;
use crate::load::bundles;
use crate::print;

#[derive(Args)]
pub struct Arguments {
    /// Runs of one contract: ids, bundles, or a batch
    #[arg(required = true)]
    runs: Vec<String>,
    /// Write the contract to this new file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn run(home: &Home, Arguments { runs, out }: &Arguments, json: bool) -> Done {
    let Learnt { text, remarks, folder } = learn(&bundles::open_all(home, runs)?, &Statements::of(home)?)?;
    if let Some(file) = out {
        write_beside(file, folder.as_deref(), &text)?;
    }
    for remark in remarks.iter().filter(|_| !json) {
        print::warn(&print::safe(remark));
    }
    match out {
        _ if json => print::out_value(&json!({ "contract": text, "file": out, "remarks": remarks })),
        Some(file) => print::say(&print::safe(&format!("wrote {}", file.display()))),
        None => print::out_lines(&text),
    }
    Ok(Status::Yes)
}

/// Elsewhere than in `folder`, the contract's paths would name other files.
fn write_beside(file: &Path, folder: Option<&Path>, text: &str) -> Result<(), Refusal> {
    let own = std::path::absolute(file).ok().and_then(|file| file.parent()?.canonicalize().ok());
    if let Some(folder) = folder.filter(|folder| own.as_deref() != Some(folder)) {
        return Err(Refusal::new(format!("the contract's paths start from {}", folder.display()))
            .help("name a file in that folder"));
    }
    std::fs::File::create_new(file)
        .and_then(|mut new| new.write_all(text.as_bytes()))
        .map_err(|error| Refusal::new(format!("cannot write {}: {error}", file.display())))
}
