//! `pins`: prints the tool definitions that a run saw, as pins for its contract.

use std::collections::BTreeMap;

use clap::Args;
use control::Home;
use evidence::Status;
use serde_json::json;

use crate::failure::{Done, Failure};
use crate::flags::RUN_HELP;
use crate::load::bundles::open;
use crate::print::{self, safe};

#[derive(Args)]
pub struct Arguments {
    #[arg(help = RUN_HELP)]
    run: String,
}

pub fn run(home: &Home, Arguments { run }: &Arguments, json: bool) -> Done {
    let mut servers: BTreeMap<String, BTreeMap<String, String>> = BTreeMap::new();
    for tool in open(home, run)?.pinned_tools()? {
        servers.entry(tool.server).or_default().insert(tool.name, tool.pin);
    }
    if servers.is_empty() {
        return Err(Failure::new("no tool was listed in that run"));
    }
    if json {
        print::out_value(&json!(servers));
        return Ok(Status::Yes);
    }
    for (server, pins) in &servers {
        print::out(&format!("  {}:\n    pins:", safe(server)));
        for (name, pin) in pins {
            print::out(&safe(&format!("      {}: {pin}", contract::amend::flow(&json!(name)))));
        }
    }
    Ok(Status::Yes)
}
