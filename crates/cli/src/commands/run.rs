//! `run`.

use std::path::{Path, PathBuf};

use contract::Contract;
use control::Home;
use range::{Finished, Identity, Options, Refusal, Streams};
use serde_json::json;

use crate::arguments::Run;
use crate::failure::{Done, Failure, REFUSED};
use crate::notices::{Printer, Rules};
use crate::print::{self, Style};
use crate::summary;

pub fn run(arguments: Run, home: Home, json: bool) -> Done {
    let mut identity = Identity::new(arguments.id.as_deref())?;
    let mut contract = match &arguments.file {
        Some(file) => load_named(file, &arguments.stray, &mut identity)?,
        None => from_flags(&arguments)?,
    };
    if !arguments.command.is_empty() {
        contract.replace_command(arguments.command);
    }
    range::warnings(&contract).iter().for_each(|warning| print::warn(warning));
    let streams = if json { Streams::NotStdout } else { Streams::All };
    let finished = run_and_tell(&contract, &identity, arguments.out, streams, home)?;
    if json {
        print::out_json(finished.summary.to_json().trim_end());
    }
    Ok(if finished.refusal.is_some() { REFUSED } else { finished.summary.exit_status() })
}

/// Runs the contract, with its notices and its summary on standard error.
pub fn run_and_tell(
    contract: &Contract,
    identity: &Identity,
    out: Option<PathBuf>,
    streams: Streams,
    home: Home,
) -> Result<Finished, Failure> {
    let rules = if contract.file.is_some() { Rules::Contract(contract.stage) } else { Rules::Flags };
    let printer = Printer::start(rules)?;
    let options = Options { id: identity.id().to_owned(), out, streams, notices: printer.notices.clone() };
    let finished = range::run(contract, &options, home);
    printer.finish();
    let finished = finished?;
    if let Some(refusal) = &finished.refusal {
        Failure::Refused(refusal.clone()).report();
        print::say(&format!("The services' logs are in {}", print::safe(&finished.bundle.to_string_lossy())));
    } else {
        let seal =
            if evidence::Bundle::at(finished.bundle.clone()).is_sealed() { "sealed" } else { "not sealed" };
        print::say(&format!(
            "\n{}",
            summary::render(&finished.summary, rules, &finished.bundle, seal, Style::on_stderr)
        ));
    }
    Ok(finished)
}

fn load_named(file: &Path, stray: &[String], identity: &mut Identity) -> Result<Contract, Failure> {
    let is_program = match file.extension().and_then(|extension| extension.to_str()) {
        Some(extension) => ["py", "js", "mjs", "ts", "sh", "rb"].contains(&extension),
        None => !file.exists(),
    };
    if is_program || !stray.is_empty() {
        let words = print::command(&[&[file.display().to_string()], stray].concat());
        let help = format!("to run a command, put `--` before it: proofrange run -- {words}");
        return Err(Refusal::new(format!("`{words}` is not a contract")).help(help).into());
    }
    Ok(contract::load(file, identity)?)
}

/// The flags become a contract like any other, which the bundle keeps.
fn from_flags(arguments: &Run) -> Result<Contract, Failure> {
    let here = std::env::current_dir()
        .map_err(|error| Refusal::new(format!("cannot find the current folder: {error}")))?;
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    if here.parent().is_none() || home.is_some_and(|home| home.starts_with(&here)) {
        return Err(Refusal::new(format!(
            "the agent would get a copy of all of {}, your keys and settings included",
            here.display()
        ))
        .help("run this from a project's folder")
        .into());
    }
    if here.join("range.yaml").exists() {
        print::say("proofrange: range.yaml is not used unless it is named: proofrange run range.yaml");
    }
    let reads = arguments
        .allow
        .iter()
        .map(|to| format!("\n  - {{to: {}, methods: [GET, HEAD, OPTIONS]}}", json!(to)));
    let writes = arguments.allow_write.iter().map(|to| format!("\n  - {{to: {}}}", json!(to)));
    let rules: String = reads.chain(writes).collect();
    let command = json!(arguments.command);
    let source =
        format!("version: 1\nstage: bounded\nagent:\n  command: {command}\n  workspace: .\nallow:{rules}\n");
    contract::parse("the command line", &source, &here).map_err(|error| {
        Refusal { message: error.message().to_owned(), help: error.help().map(str::to_owned) }.into()
    })
}
