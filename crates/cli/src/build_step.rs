//! `internal step`, which runs one step of a Dockerfile in a range of its own.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};

use contract::{Contract, HostUser, Image, Overrides};
use control::Home;
use evidence::Summary;
use images::Step;
use range::{Identity, Mode, RunSpec, Streams};
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::load::contracts::without_lines;

/// How much of the end of a failed step's output is quoted.
const QUOTED: usize = 2000;

/// Has another process run the step under the contract's `builds`, and gives the id of that run. Its output is
/// shown as it comes if `is_shown`, and else quoted if it fails.
pub fn have_run(home: &Home, contract: &Contract, step: &Step, is_shown: bool) -> io::Result<String> {
    if is_shown {
        crate::print::say(&crate::print::safe(&step.label));
    }
    let mut child = Command::new(std::env::current_exe()?)
        .args(["internal", "step"])
        .env("PROOFRANGE_HOME", home.root())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(if is_shown { Stdio::inherit() } else { Stdio::piped() })
        .spawn()?;
    let request = json!([contract.folder, contract.builds, step]).to_string();
    child.stdin.take().map_or(Ok(()), |mut input| input.write_all(request.as_bytes()))?;
    let output = child.wait_with_output()?;
    let result = serde_json::from_slice(&output.stdout).unwrap_or(Err("it could not be run".to_owned()));
    result.map_err(|why: String| {
        let end = output.stderr.get(output.stderr.len().saturating_sub(QUOTED)..).unwrap_or_default();
        io::Error::other(format!("{why}\n{}", String::from_utf8_lossy(end)).trim_end().to_owned())
    })
}

/// Prints the run's id, or why the step has failed.
pub fn run(home: &Home) -> Result<(), Failure> {
    let mut request = Vec::new();
    io::stdin().read_to_end(&mut request)?;
    let (folder, builds, step): (std::path::PathBuf, Value, Step) =
        serde_json::from_slice(&request).map_err(io::Error::from)?;
    let mut identity = Identity::new(None)?;
    let text = if step.has_no_network { closed(&builds) } else { builds }.to_string();
    let mut contract =
        contract::load_as(&folder.join("<builds>"), text, &mut identity, &Overrides::default())
            .map_err(|error| without_lines(&error))?;
    contract.agent.image = Some(Image::Kept { name: step.label.clone(), key: step.image.clone() });
    (contract.agent.command, contract.agent.user) =
        (contract::Command::Words(Vec::new()), HostUser::OfImage(None));
    let (id, layer) = (identity.id(), step.layer.clone());
    let spec = RunSpec {
        out: Some(step.bundles.join(id)),
        mode: Mode::Build(step),
        ..RunSpec::new(id, Streams::ErrorsOnly)
    };
    let result = match range::run(contract, &spec, home.clone()) {
        Ok(_) if layer.exists() => Ok(id).inspect(|_| home.forget(id)),
        Ok(sealed) => Err(sealed.refusal.map_or_else(|| why_it_failed(&sealed.summary), |own| own.message)),
        Err(refusal) => Err(refusal.message),
    };
    crate::print::out_json(&json!(result).to_string());
    Ok(())
}

fn closed(builds: &Value) -> Value {
    let kept = ["version", "agent", "isolation", "limits"].into_iter();
    kept.filter_map(|key| Some((key, builds.get(key)?.clone()))).collect()
}

fn why_it_failed(summary: &Summary) -> String {
    let exit = || format!("it exited with status {}", summary.agent_exit.unwrap_or_default());
    let why = format!("{} (run {})", summary.stop_detail.clone().unwrap_or_else(exit), summary.run_id);
    let denied = Vec::from_iter(summary.violations.iter().take(5).map(|one| one.action.as_str())).join(", ");
    match denied.is_empty() {
        true => why,
        false => format!(
            "{why}. It was denied: {denied}. A contract's `builds.allow` or `internet: public` opens more"
        ),
    }
}
