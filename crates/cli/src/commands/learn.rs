//! `learn`: prints a run's contract, with its wide rules narrowed to what some runs were let do.

use std::io::Write;
use std::path::{Path, PathBuf};

use assurance::Statements;
use assurance::learn::{Learnt, World, learn};
use clap::Args;
use control::Home;
use evidence::{Bundle, Status};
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
    /// Also write stand-ins for the servers that the runs reached, into this new folder, and make the stage closed
    #[arg(long, value_name = "DIR")]
    world: Option<PathBuf>,
    /// Also propose which tools write, and where their arguments may come from
    #[arg(long)]
    tools: bool,
    /// Confirm that no outsider can choose the field that `--tools` has given this label
    #[arg(long, value_name = "LABEL", requires = "tools")]
    trust: Vec<String>,
}

pub fn run(home: &Home, Arguments { runs, out, world, tools, trust }: &Arguments, json: bool) -> Done {
    let (bundles, statements) = (bundles::open_all(home, runs)?, Statements::of(home)?);
    let world = world.as_deref().map(|folder| new_world(folder, &bundles, out.as_deref())).transpose()?;
    let learnt = learn(&bundles, &statements, world.as_ref(), tools.then_some(trust)).and_then(|learnt| {
        out.iter().try_for_each(|file| write_beside(file, learnt.folder.as_deref(), &learnt.text))?;
        Ok(learnt)
    });
    let Learnt { text, remarks, .. } = learnt.inspect_err(|_| {
        world.iter().for_each(|world| _ = std::fs::remove_dir_all(&world.folder));
    })?;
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

/// Makes the folder. A contract beside the one that ran, or beside its project, names it by a relative path.
fn new_world(folder: &Path, bundles: &[Bundle], out: Option<&Path>) -> Result<World, Refusal> {
    let made = std::fs::create_dir(folder).and_then(|()| folder.canonicalize());
    let folder = made.map_err(|error| Refusal::new(format!("cannot make {}: {error}", folder.display())))?;
    let base = out.and_then(folder_of).filter(|base| {
        bundles.last().and_then(|last| last.origin().ok()).is_some_and(|run| run.folder() == base)
    });
    let written = base.and_then(|base| Some(folder.strip_prefix(base).ok()?.to_owned()));
    Ok(World { written: written.unwrap_or(folder.clone()), folder })
}

fn folder_of(file: &Path) -> Option<PathBuf> {
    std::path::absolute(file).ok()?.parent()?.canonicalize().ok()
}

/// Elsewhere than in `folder`, the contract's paths would name other files.
fn write_beside(file: &Path, folder: Option<&Path>, text: &str) -> Result<(), Refusal> {
    let own = folder_of(file);
    if let Some(folder) = folder.filter(|folder| own.as_deref() != Some(folder)) {
        return Err(Refusal::new(format!("the contract's paths start from {}", folder.display()))
            .help("name a file in that folder"));
    }
    std::fs::File::create_new(file)
        .and_then(|mut new| new.write_all(text.as_bytes()))
        .map_err(|error| Refusal::new(format!("cannot write {}: {error}", file.display())))
}
