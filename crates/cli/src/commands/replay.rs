//! `replay`: runs again from the recorded responses, and reports the first divergence.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use control::Home;
use evidence::{Bundle, Keyring, Status};
use gateway::Recording;
use range::{Identity, Mode, Refusal, RunSpec, Streams, replay};
use serde_json::json;

use super::run::run_and_tell;
use crate::failure::Done;
use crate::flags::RUN_HELP;
use crate::load::bundles;
use crate::load::edits::earlier_run;
use crate::print::{self, Style};

#[derive(Args)]
#[command(after_help = "Exit status: 0 the same, 1 it diverged")]
pub struct Arguments {
    #[arg(help = RUN_HELP)]
    run: String,
    /// Ask the live model, and take only the other responses from the recording
    #[arg(long)]
    pin: bool,
    /// The new bundle's folder [default: one under $PROOFRANGE_HOME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(home: Home, Arguments { run, pin, out }: Arguments, json: bool) -> Done {
    let bundle = bundles::open(&home, &run)?;
    let (original, _) = bundle.summary(&Keyring::at(home.keys()).trusted()?);
    let refused = |cause: String| Refusal::new(format!("that run cannot be replayed: {cause}"));
    if let Some(gap) = original.gaps.last() {
        return Err(refused(gap.clone()).into());
    }
    if let Some(trial) = &original.trial {
        return Err(refused(format!("it is a part of `proofrange {trial}`")).into());
    }
    let recording = Recording::load(Bundle::at(bundle.folder().to_owned()), pin)
        .map_err(|error| refused(error.to_string()))?;
    let (contract, from) = replay::contract_of(&bundle)?;
    if let Some(earlier) = &from {
        earlier_run(&home, &earlier.to_string_lossy())?;
    }
    let streams = if json { Streams::NotStdout } else { Streams::All };
    let spec = RunSpec {
        snapshot: range::Snapshot::under(&home, &bundle)?,
        ..RunSpec::new(Identity::new(None)?.id(), streams)
    };
    let finished = run_and_tell(
        contract,
        RunSpec { out, mode: Mode::Replay { recording: Arc::new(recording), from }, ..spec },
        home,
    )?;
    if finished.refusal.is_some() {
        return Ok(Status::Error);
    }
    let again = &finished.summary;
    let divergence = replay::first_divergence((&bundle, &original), (&Bundle::at(finished.bundle), again))?;
    if json {
        print::out_value(&json!({ "original": original.run_id, "divergence": divergence, "summary": again }));
    }
    print::say(&match &divergence {
        None => format!(
            "\n{}: requests, changes and verdict equal those of {}",
            Style::Good.on_stderr("SAME"),
            print::safe(&original.run_id)
        ),
        Some(first) => format!("\n{}: {}", Style::Bad.on_stderr("DIVERGED"), print::brief(first, 600)),
    });
    if divergence.is_some() && original.fingerprint.get("workspace") != again.fingerprint.get("workspace") {
        print::warn("the workspace's folder has changed since that run");
    }
    Ok(Status::of(divergence.is_none()))
}
