//! `run`.

use std::path::Path;

use contract::{Command, Contract, Overrides, Stage};
use control::Home;
use evidence::Bundle;
use range::{Finished, Identity, Options, Refusal, Reviewer, Streams};
use serde_json::json;

use crate::arguments::people::Person;
use crate::arguments::run::Run;
use crate::failure::{Done, Failure, REFUSED};
use crate::notices::{Printer, Rules};
use crate::print::{self, Style};
use crate::registries::Access;
use crate::{approval, summary};

pub fn run(arguments: Run, home: Home, json: bool) -> Done {
    let mut identity = Identity::new(arguments.id.as_deref())?;
    let mut contract = match &arguments.file {
        Some(file) => load_named(file, &arguments, &mut identity)?,
        None => from_flags(&arguments)?,
    };
    choose_model(&mut contract, arguments.model)?;
    super::proof::hold_to_requirements(&contract, &home)?;
    range::warnings(&contract).iter().for_each(|warning| print::warn(warning));
    let streams = if json { Streams::NotStdout } else { Streams::All };
    let mut options = Options { out: arguments.out, ..Options::new(identity.id(), streams) };
    if let Some(run) = &arguments.from {
        let earlier = earlier_run(&home, run)?;
        if contract.require.is_some() {
            assurance::gate::may_go_on_from(earlier.folder(), &contract, &home)?;
        }
        if let (Some(preset), Command::Words(words)) = (&contract.preset, &mut contract.agent.command)
            && range::has_conversation(&earlier, &home)?
        {
            preset.resume(words);
        }
        options.from = Some(earlier.folder().to_owned());
    }
    let finished = run_and_tell(contract, options, home)?;
    if json {
        print::out_json(finished.summary.to_json().trim_end());
    }
    Ok(if finished.refusal.is_some() { REFUSED } else { finished.summary.exit_status() })
}

pub fn choose_model(contract: &mut Contract, name: Option<String>) -> Result<(), Refusal> {
    let Some(name) = name else { return Ok(()) };
    let no_model = || Refusal::new("--model needs an agent with a preset, or a contract with `model`");
    contract.written += &format!("\n# model.name: {name:?}\n");
    contract.model.as_mut().ok_or_else(no_model)?.name = Some(name);
    Ok(())
}

/// The bundle of a run to go on from, whose changes can be trusted.
pub fn earlier_run(home: &Home, run: &str) -> Result<Bundle, Refusal> {
    let refused = |cause: &dyn std::fmt::Display| Refusal::new(format!("cannot go on from {run}: {cause}"));
    let folder = home.resolve(run).map_err(|error| refused(&error))?;
    super::diff::edits_of(home, Bundle::at(folder.clone())).map_err(|failure| refused(&failure))?;
    Ok(Bundle::at(folder))
}

/// Runs the contract, with its notices and its summary on standard error.
pub fn run_and_tell(contract: Contract, options: Options, home: Home) -> Result<Finished, Failure> {
    let rules = if contract.file.is_some() { Rules::Contract(contract.stage) } else { Rules::Flags };
    let printer = Printer::start(rules)?;
    let reviewer =
        Some(Reviewer { name: Person::default().name(), head: approval::head, pages: approval::pages });
    let options = Options { notices: printer.notices.clone(), reviewer, ..options };
    let finished = range::run(contract, &options, home);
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

fn load_named(file: &Path, arguments: &Run, identity: &mut Identity) -> Result<Contract, Failure> {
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
    if let Some(registry) = arguments.allow_write.iter().find(|to| to.starts_with('@')) {
        return Err(Refusal::new(format!("{registry} is for reading only"))
            .help("use --allow, or name the host")
            .into());
    }
    let mut access = Access::default();
    for to in &arguments.allow {
        if to.starts_with('@') { access.add(to)? } else { access.reads.push(to.clone()) }
    }
    let reads = access.reads.iter().map(|to| json!({ "to": to, "methods": contract::READS }));
    let allow: Vec<_> =
        reads.chain(access.queries).chain(arguments.allow_write.iter().map(|to| json!(to))).collect();
    let agent = json!({ "command": arguments.command, "workspace": ".", "env": access.env, "expose": arguments.expose });
    let stage = arguments.stage.stage.unwrap_or(Stage::Bounded).name();
    let source = format!(
        "{:#}\n",
        json!({ "version": 1, "stage": stage, "agent": agent, "allow": allow, "deny": access.denials })
    );
    contract::parse("the command line", &source, &here).map_err(|error| {
        Refusal { message: error.message().to_owned(), help: error.help().map(str::to_owned) }.into()
    })
}
