//! `init`: writes a contract to start from.

mod interview;

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use assurance::twin::Subject;
use assurance::twin::production::Production;
use clap::Args;
use contract::amend::flow;
use control::Home;
use evidence::Status;
use serde_json::json;

use crate::commands::fetch::{How, fetch_all};
use crate::failure::{Done, Failure};
use crate::print::{self, safe};
use crate::views::parity;

#[derive(Args)]
pub struct Arguments {
    /// The file to write
    #[arg(default_value = "range.yaml")]
    file: PathBuf,
    /// Ask about the boundary, even with no terminal
    #[arg(long)]
    ask: bool,
    /// Write a twin of the agent with this .mcp.json, config.toml or settings.json
    #[arg(long, value_name = "SETTINGS", conflicts_with = "ask")]
    from: Option<PathBuf>,
    /// The agent's command
    #[arg(last = true)]
    command: Vec<String>,
}

pub fn run(Arguments { file, ask, from, command }: &Arguments, json: bool) -> Done {
    match from {
        Some(settings) => write_twin(file, settings, command, json),
        None => write_starter(file, command, *ask),
    }
}

const STARTER: &str = include_str!("starter.yaml");

fn exists(file: &Path) -> Failure {
    Failure::new(format!("{} already exists; name another file, or remove it", file.display()))
}

fn write_starter(file: &Path, command: &[String], ask: bool) -> Done {
    if file.symlink_metadata().is_ok() {
        return Err(exists(file));
    }
    let command = match command {
        [] => "echo \"Put the agent's command in the contract.\"".to_owned(),
        words => flow(&json!(words)),
    };
    let mut text = STARTER.replace("COMMAND", &command);
    if ask || (io::stdin().is_terminal() && io::stderr().is_terminal()) {
        text = interview::complete(&text)?;
    }
    write_new(file, &text)
}

fn write_new(file: &Path, text: &str) -> Done {
    let name = safe(&file.to_string_lossy());
    std::fs::File::create_new(file).and_then(|mut file| file.write_all(text.as_bytes())).map_err(
        |error| match error.kind() {
            io::ErrorKind::AlreadyExists => exists(file),
            _ => Failure::new(format!("cannot write {name}: {error}")),
        },
    )?;
    print::say(&format!("Wrote {name}. Edit it, then: proofrange run {name}"));
    Ok(Status::Yes)
}

/// Writes a twin of the agent that has these settings, and shows where the two differ.
fn write_twin(file: &Path, settings: &Path, command: &[String], json: bool) -> Done {
    let production = Production::read(settings)?;
    let whole = std::path::absolute(file)?;
    let folder = whole.parent().and_then(|folder| folder.canonicalize().ok()).unwrap_or_default();
    write_new(file, &production.contract(&folder, command))?;
    let twin = Subject::load(file)?.contract;
    if twin.hosts().any(|host| !host.needs.is_empty()) {
        print::say("Fetching the servers' packages, since a range cannot.");
        if let Err(failure) = fetch_all(&Home::locate()?, std::slice::from_ref(&twin), How::default(), |_| {})
        {
            print::warn(&format!("{failure}. Mend that, and run `proofrange fetch {}`", file.display()));
        }
    }
    parity::show(&assurance::twin::parity::compare(&production, &twin), json);
    Ok(Status::Yes)
}
