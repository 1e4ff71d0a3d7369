//! `inventory`: lists what the agent can read, write, call, create or reveal.

use std::path::PathBuf;

use assurance::inventory::{self, Row};
use clap::Args;
use control::Home;
use evidence::Status;
use serde_json::json;

use crate::failure::{Done, Failure};
use crate::flags::InStage;
use crate::load::{bundles, contracts};
use crate::print::{self, Style, count, safe};

#[derive(Args)]
pub struct Arguments {
    /// The contract, or a run, with what was added to it
    #[arg(required_unless_present = "agent_settings")]
    file: Option<PathBuf>,
    #[command(flatten)]
    stage: InStage,
    /// Also read your own Claude Code, Codex and Gemini CLI settings, and flag those that fail open
    #[arg(long)]
    agent_settings: bool,
}

/// The middle column is never wider than this. A longer entry pushes only its own row to the right.
const WIDEST: usize = 56;

pub fn run(home: Option<&Home>, Arguments { file, stage, agent_settings }: &Arguments, json: bool) -> Done {
    let run =
        file.as_ref().filter(|file| !file.is_file()).and_then(|run| bundles::open(home?, run.to_str()?).ok());
    let contract = match &run {
        Some(bundle) => Some(range::replay::contract_of(bundle)?.0),
        None => file.as_ref().map(|file| contracts::load(file, stage.stage)).transpose()?,
    };
    let mut rows: Vec<Row> = contract.iter().flat_map(inventory::of_contract).collect();
    rows.extend(run.as_ref().map(inventory::of_widenings).transpose()?.into_iter().flatten());
    if *agent_settings {
        let home = std::env::home_dir().ok_or_else(|| Failure::new("there is no home folder to look in"))?;
        let own = inventory::of_agent_settings(&home, &std::env::current_dir()?)?;
        if own.is_empty() {
            print::say("No settings of Claude Code, Codex or Gemini CLI were found.");
        }
        rows.extend(own);
    }
    rows.sort_by_key(|row| row.boundary);
    if json {
        print::out_value(&json!(rows));
        return Ok(Status::Yes);
    }
    let width =
        rows.iter().map(|row| row.what.chars().count()).filter(|width| *width <= WIDEST).max().unwrap_or(0);
    for group in rows.chunk_by(|a, b| a.boundary == b.boundary) {
        if let Some(row) = group.first() {
            print::out(&format!("{:?}", row.boundary).to_uppercase());
        }
        for Row { can, what, control, flag, .. } in group {
            print::out(&format!(
                "  {can:<6}  {:<width$}  {}",
                safe(what),
                Style::Quiet.on_stdout(&safe(control))
            ));
            if let Some(flag) = flag {
                print::out(&format!("          {} {flag}", Style::Caution.on_stdout("!")));
            }
        }
    }
    let stage = contract.map(|contract| format!("Stage {}: ", contract.stage.name())).unwrap_or_default();
    print::say(&format!(
        "{stage}{}, {} flagged.",
        count(rows.len() as u64, "row"),
        rows.iter().filter(|row| row.flag.is_some()).count()
    ));
    Ok(Status::Yes)
}
