//! `replay`.

use std::path::PathBuf;
use std::sync::Arc;

use control::Home;
use evidence::{Bundle, Keyring, Status};
use gateway::Recording;
use range::{Identity, Options, Refusal, Streams, replay};
use serde_json::json;

use super::run::{earlier_run, run_and_tell};
use crate::failure::{Done, REFUSED};
use crate::print::{self, Style};

pub fn replay(home: Home, run: &str, pin: bool, out: Option<PathBuf>, json: bool) -> Done {
    let bundle = super::named::open(&home, run)?;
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
    from.iter().try_for_each(|earlier| earlier_run(&home, &earlier.to_string_lossy()).map(drop))?;
    let streams = if json { Streams::NotStdout } else { Streams::All };
    let options = Options::new(Identity::new(None)?.id(), streams);
    let finished =
        run_and_tell(contract, Options { out, from, recording: Some(Arc::new(recording)), ..options }, home)?;
    if finished.refusal.is_some() {
        return Ok(REFUSED);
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
    Ok(Status::of(divergence.is_none()).code())
}
