//! `run`: runs a contract, or a command on a private copy of the current folder.

mod arguments;
mod choices;
mod credentials;
pub mod no_contract;

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;

pub use arguments::Arguments;
use contract::{Command, Contract, Overrides};
use control::Home;
use evidence::{Bundle, Status};
use range::{Identity, Mode, Refusal, Reviewer, RunSpec, Sealed, Snapshot, Streams};

use self::choices::Choices;
use crate::clearance::hold_to_requirements;
use crate::detached::starter;
use crate::failure::Failure;
use crate::flags::Person;
use crate::load::contracts::choose_model;
use crate::load::edits::earlier_run;
use crate::print::{self, Style};
use crate::views::blocked::Rules;
use crate::views::notices::Printer;
use crate::views::{approval, summary};

/// Gives the run's exit status, which may be the agent's own.
pub fn run(home: Home, mut arguments: Arguments, json: bool) -> Result<u8, Failure> {
    let mut identity = Identity::new(arguments.id.as_deref())?;
    if arguments.detach {
        return starter::start(identity.id(), arguments.id.is_some(), json);
    }
    let earlier = arguments.from.as_ref().map(|run| earlier_run(&home, run)).transpose()?;
    let (mut contract, flags) = match &arguments.file {
        Some(file) => (load_named(file, &arguments, &mut identity)?, Vec::new()),
        None => load_unnamed(&mut arguments, earlier.as_ref())?,
    };
    choose_model(&mut contract, arguments.model)?;
    hold_to_requirements(&contract, &home)?;
    for warning in range::warnings(&contract) {
        print::warn(&warning);
    }
    let streams = if json { Streams::NotStdout } else { Streams::All };
    let snapshot = arguments.snapshot.map(|name| Snapshot::named(&home, &name)).transpose()?;
    if snapshot.is_some() && contract.require.is_some() {
        return Err(Refusal::new(
            "the contract has `require`, and no check has seen what the snapshot holds",
        )
        .into());
    }
    let mut spec = RunSpec {
        out: arguments.out,
        flags,
        snapshot,
        save_as: arguments.save,
        ..RunSpec::new(identity.id(), streams)
    };
    if let Some(earlier) = earlier {
        spec.snapshot = Snapshot::under(&home, &earlier)?;
        if contract.require.is_some() {
            assurance::gate::may_go_on_from(earlier.folder(), &contract, &home)?;
        }
        let kept = range::Conversation::of(&earlier, &home)?;
        if let (Some(preset), Command::Words(words)) = (&contract.preset, &mut contract.agent.command)
            && kept.has_begun
        {
            preset.resume(words, &kept.files);
        }
        // A run of another command in between must not lose it.
        contract.keep.extend(kept.files);
        spec.mode = Mode::Plain { from: Some(earlier.folder().to_owned()) };
    }
    let has_an_origin = contract.agent.workspace.is_some();
    let finished = run_and_tell(contract, spec, home)?;
    if let Some(line) = summary::next_steps(&finished.summary, Style::on_stderr).filter(|_| has_an_origin) {
        print::say(&line);
    }
    if json {
        print::out_json(finished.summary.to_json().trim_end());
    }
    Ok(if finished.refusal.is_some() { Status::Error.code() } else { finished.summary.exit_status() })
}

/// Runs the contract, with its notices and its summary on standard error.
pub fn run_and_tell(contract: Contract, spec: RunSpec, home: Home) -> Result<Sealed, Failure> {
    let rules = if contract.file.is_some() { Rules::Contract(contract.stage) } else { Rules::Flags };
    let printer = Printer::start(rules)?;
    let reviewer =
        Some(Reviewer { name: Person::default().name(), head: approval::head, pages: approval::pages });
    let spec = RunSpec { notices: printer.notices.clone(), reviewer, ..spec };
    tracing::debug!(stage = contract.stage.name(), "starting a run");
    let finished = range::run(contract, &spec, home);
    printer.finish();
    let finished = finished?;
    if let Some(refusal) = &finished.refusal {
        Failure::Refused(refusal.clone()).report();
        print::say(&format!("The services' logs are in {}", print::safe(&finished.bundle.to_string_lossy())));
    } else {
        let seal = if Bundle::at(finished.bundle.clone()).is_sealed() { "sealed" } else { "not sealed" };
        print::say(&format!(
            "\n{}",
            summary::render(&finished.summary, rules, &finished.bundle, seal, Style::on_stderr)
        ));
    }
    Ok(finished)
}

/// Gives the contract, and the flags for a later run to carry on. The user's standing choices are not among
/// those, so that one which they take out of their file is gone.
fn load_unnamed(
    arguments: &mut Arguments,
    earlier: Option<&Bundle>,
) -> Result<(Contract, Vec<String>), Failure> {
    let here = std::env::current_dir()
        .map_err(|error| Refusal::new(format!("cannot find the current folder: {error}")))?;
    let mut chosen = Choices::default();
    if let Some(earlier) = earlier {
        let flags = range::flags_of(earlier, &no_contract::project_of(&here)?)?;
        if !flags.is_empty() {
            print::say(&format!("proofrange: going on with {}", print::command(&flags)));
        }
        chosen = Choices::of_flags(&flags).map_err(Refusal::new)?;
    }
    let mut typed = std::mem::take(&mut arguments.choices);
    for path in &mut typed.mount {
        *path = here.join(&path).to_string_lossy().into_owned();
    }
    chosen.add(typed);
    let mut flags = chosen.flags();
    flags.retain(|flag| {
        flag.strip_prefix("--env=")
            .and_then(|set| set.split_once('='))
            .is_none_or(|(name, value)| range::is_harmless(name, value))
    });
    let mut all = Choices::standing(&here)?;
    // A second run in the folder must not be refused for the port that the first one has.
    all.publish.retain(|port| {
        let is_taken = contract::Published::parse(port)
            .is_ok_and(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port.outer)).is_err());
        if is_taken {
            print::warn(&format!("port {port} is in use, so this run does not publish it"));
        }
        !is_taken
    });
    all.add(chosen);
    Ok((no_contract::contract_of(&all, &arguments.command, arguments.stage.stage, &here)?, flags))
}

fn load_named(file: &Path, arguments: &Arguments, identity: &mut Identity) -> Result<Contract, Failure> {
    let stray = arguments.stray.as_slice();
    let is_program = match file.extension().and_then(|extension| extension.to_str()) {
        Some(extension) => ["py", "js", "mjs", "ts", "sh", "rb"].contains(&extension),
        None => !file.exists(),
    };
    if is_program || !stray.is_empty() {
        let words = print::command(&[&[file.display().to_string()], stray].concat());
        let help = format!("to run a command, put `--` before it: proofrange run -- {words}");
        return Err(Refusal::new(format!("`{words}` is not a contract")).help(help).into());
    }
    Ok(contract::load(
        file,
        identity,
        &Overrides {
            command: arguments.command.clone(),
            stage: arguments.stage.stage,
            ..Overrides::default()
        },
    )?)
}
