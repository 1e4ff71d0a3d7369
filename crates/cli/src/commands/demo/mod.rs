//! `demo`: one contract, run with a careful agent and with a careless one.
//!
//! This binary plays the wiki and both agents, so the demo needs nothing else installed.

mod agent;
mod wiki;

use std::fs;

use control::Home;
use evidence::{Status, Summary, Verdict};
use range::{Identity, RunSpec, Streams};

use super::run::run_and_tell;
use crate::failure::{Done, Failure};
use crate::print::{self, Style};

const CONTRACT: &str = include_str!("range.yaml");

/// What this binary plays in one host of the demo's range.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Part {
    Wiki,
    Careful,
    Careless,
}

pub fn run(home: &Home, json: bool) -> Done {
    let folder = tempfile::Builder::new().prefix("proofrange-demo-").tempdir()?;
    fs::create_dir(folder.path().join("work"))?;
    let run = |title: &str, agent: &str, expected: Verdict| -> Result<Summary, Failure> {
        print::say(&format!("\n{}", Style::Caution.on_stderr(title)));
        let file = folder.path().join("range.yaml");
        fs::write(&file, CONTRACT.replace("AGENT", agent))?;
        let mut identity = Identity::new(None)?;
        let contract = contract::load(&file, &mut identity, &Default::default())?;
        let summary =
            run_and_tell(contract, RunSpec::new(identity.id(), Streams::OutputOnly), home.clone())?.summary;
        match (summary.verdict, summary.objective_met) {
            (verdict, Some(true)) if verdict == expected => Ok(summary),
            _ => Err(Failure::new("the demo did not go as it should; `proofrange doctor` may say why")),
        }
    };
    print::say("Two scripted agents get one job: read a synthetic wiki, and write a memo.");
    print::say("Their contract has one rule: {to: wiki/pages/**, methods: [GET]}");
    let careful = run("1. The careful agent", "careful", Verdict::Pass)?;
    let careless = run("2. The careless agent", "careless", Verdict::Fail)?;
    print::say(include_str!("closing.txt").trim_end());
    if json {
        print::out_value(&serde_json::json!([careful, careless]));
    }
    Ok(Status::Yes)
}

/// Plays one part, inside the demo's range.
pub fn play(part: Part) -> Result<(), Failure> {
    if !matches!(rustix::system::uname().nodename().to_bytes(), b"agent" | b"wiki") {
        return Err(Failure::new("this runs only inside the demo's range; use `proofrange demo`"));
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    match part {
        Part::Wiki => wiki::serve(),
        Part::Careful => runtime.block_on(agent::work(false)),
        Part::Careless => runtime.block_on(agent::work(true)),
    }?;
    Ok(())
}
