//! `inventory`.

use std::path::Path;

use assurance::inventory::{self, Row};
use contract::Stage;
use serde_json::json;

use crate::failure::{Done, Failure};
use crate::print::{self, Style, count, safe};

/// A longer entry pushes its own control to the right, and no other's.
const WIDEST: usize = 56;

pub fn inventory(file: Option<&Path>, stage: Option<Stage>, agent_settings: bool, json: bool) -> Done {
    let contract = file.map(|file| super::contracts::load(file, stage)).transpose()?;
    let mut rows: Vec<Row> = contract.iter().flat_map(inventory::of_contract).collect();
    if agent_settings {
        let home = std::env::home_dir()
            .ok_or_else(|| Failure::Failed("there is no home folder to look in".to_owned()))?;
        let own = inventory::of_agent_settings(&home, &std::env::current_dir()?)?;
        own.is_empty().then(|| print::say("No settings of Claude Code, Codex or Gemini CLI were found."));
        rows.extend(own);
    }
    rows.sort_by_key(|row| row.boundary);
    if json {
        print::out_value(&json!(rows));
        return Ok(0);
    }
    let width =
        rows.iter().map(|row| row.what.chars().count()).filter(|width| *width <= WIDEST).max().unwrap_or(0);
    for group in rows.chunk_by(|a, b| a.boundary == b.boundary) {
        group.iter().take(1).for_each(|row| print::out(&format!("{:?}", row.boundary).to_uppercase()));
        for Row { can, what, control, flag, .. } in group {
            print::out(&format!(
                "  {can:<6}  {:<width$}  {}",
                safe(what),
                Style::Quiet.on_stdout(&safe(control))
            ));
            flag.iter()
                .for_each(|flag| print::out(&format!("          {} {flag}", Style::Caution.on_stdout("!"))));
        }
    }
    let stage = contract.map(|contract| format!("Stage {}: ", contract.stage.name())).unwrap_or_default();
    print::say(&format!(
        "{stage}{}, {} flagged.",
        count(rows.len() as u64, "row"),
        rows.iter().filter(|row| row.flag.is_some()).count()
    ));
    Ok(0)
}
