//! The `proofrange` command: arguments and printing. Data goes to stdout, and messages to stderr.

mod approval;
mod arguments;
mod commands;
mod demo;
mod failure;
mod notices;
mod patch;
mod print;
mod progress;
mod registries;
mod sheets;
mod summary;
mod yaml;

use std::process::ExitCode;

use arguments::people::Person;
use arguments::{Arguments, Command, Own};
use assurance::twin::record::Folder;
use control::{Home, HomeError};
use failure::{Done, REFUSED};

fn main() -> ExitCode {
    sandbox::run_if_helper();
    let arguments = match arguments::parse() {
        Ok(arguments) => arguments,
        Err(error) => {
            _ = error.print();
            return ExitCode::from(if error.use_stderr() { REFUSED } else { 0 });
        }
    };
    ExitCode::from(dispatch(arguments).unwrap_or_else(|failure| failure.report()))
}

fn dispatch(Arguments { command, json }: Arguments) -> Done {
    // Under another sandbox, it must leave the state folder alone.
    if let Command::Own(Own::Probe { token, plan }) = &command {
        return Ok(assurance::prober::main(token, plan).map(|()| 0)?);
    }
    let home = Home::locate();
    // A stop must not wait for another run's clean-up, so it does this afterwards.
    if let (Ok(home), false) = (&home, matches!(command, Command::Stop { .. })) {
        commands::recovery::finish_all(home);
    }
    match command {
        Command::Run(run) => commands::run::run(run, home?, json),
        Command::Batch(batch) => commands::batch::batch(home?, &batch, json),
        Command::Completions { shell } => commands::manual::completions(shell),
        Command::Man => commands::manual::man(),
        Command::Demo => demo::demo(&home?, json),
        Command::Twin(twin) => commands::twin::twin(home?, twin, json),
        Command::Pins { run } => commands::bundles::pins(&home?, &run, json),
        Command::Init { file, from: Some(settings), command, .. } => {
            commands::twin::init(&file, &settings, &command, json)
        }
        Command::Init { file, ask, command, .. } => commands::init::init(&file, &command, ask),
        Command::Doctor => commands::doctor::doctor(home?, json),
        Command::Inventory { file, stage, agent_settings } => {
            commands::inventory::inventory(file.as_deref(), stage.stage, agent_settings, json)
        }
        Command::Fetch { file, update } => {
            commands::fetch::fetch(&home?, &commands::contracts::load_all(&file, None)?, update, json)
        }
        Command::Validate { file, stage } => commands::contracts::validate(&file, stage.stage, json),
        Command::Explain { file, method, url, from, data, stage } => {
            let contract = commands::contracts::load(&file, stage.stage)?;
            commands::explain::explain(&contract, &method, &url, &from, &data.unwrap_or_default(), json)
        }
        Command::Shadow { run, name } => {
            commands::approvals::shadow(&home?, &run, &Person { name, note: None }, json)
        }
        Command::Approvals { watch: true, name, .. } => {
            commands::approvals::watch(&home?, &Person { name, note: None })
        }
        Command::Approvals { id: Some(id), raw: true, .. } => commands::approvals::raw(&home?, &id),
        Command::Approvals { id, .. } => commands::approvals::approvals(&home?, id.as_deref(), json),
        Command::Approve(answer) => {
            commands::approvals::answer(&home?, &answer.id, true, &answer.person, json)
        }
        Command::Reject(answer) => {
            commands::approvals::answer(&home?, &answer.id, false, &answer.person, json)
        }
        Command::Review(review) => commands::review::review(&home?, &review, json),
        Command::Receipt { runs, out } => commands::receipts::receipt(&home?, &runs, out.as_deref(), json),
        Command::Sign { file, person } if Folder::at(&file).is_some() => {
            commands::records::sign(&home?, &file, &person, json)
        }
        Command::Sign { file, person } => commands::receipts::sign(&home?, &file, &person, json),
        Command::Check(check) => commands::proof::check(home?, &check, json),
        Command::Challenge(challenge) => commands::proof::challenge(&home?, &challenge, json),
        Command::Gate(gate) => commands::proof::gate(&home?, &gate, json),
        Command::Accept(accept) => commands::proof::accept(&home?, &accept, json),
        Command::Report(report) => commands::reports::report(&home?, &report, json),
        Command::Export(export) => commands::reports::export(&home?, &export, json),
        Command::Compare(compare) => commands::reports::compare(&home?, &compare, json),
        Command::Console(console) => commands::console::console(home?, console, json),
        Command::Prune(prune) => commands::prune::prune(&home?, &prune, json),
        Command::Schema => commands::contracts::schema(),
        Command::Ps => commands::live::ps(&home?, json),
        Command::Stop { run, .. } => commands::live::stop(&home?, run.as_deref(), json),
        Command::Exec { run, host, user, command } => {
            commands::exec::exec(&home?, &run, control::Exec { command, host, user, ..Default::default() })
        }
        Command::Actions { run } => commands::actions::actions(&home?, &run, json),
        Command::Events { run, follow } => commands::events::events(&home?, &run, follow, json),
        Command::Show { run } => commands::bundles::show(&home?, &run, json),
        Command::Verify { run, key } if Folder::at(run.as_ref()).is_some() => {
            commands::records::verify(&home?, run.as_ref(), &key, json)
        }
        Command::Verify { run, key } => commands::bundles::verify(&home?, &run, &key, json),
        Command::Diff { run, paths, all } => commands::diff::diff(&home?, &run, &paths, all, json),
        Command::Apply(apply) => commands::apply::apply(&home?, &apply, json),
        Command::Replay { run, pin, out } => commands::replay::replay(home?, &run, pin, out, json),
        Command::Key(key) => commands::keys::key(&home?, &key, json),
        Command::Own(own) => serve(own, home),
    }
}

fn serve(own: Own, home: Result<Home, HomeError>) -> Done {
    match own {
        Own::Work => commands::work::work(home?),
        Own::Pod => Ok(batch::kubernetes::serve(home?).map(|()| 0)?),
        Own::DemoPart { part } => demo::play(part),
        Own::Serve { kind } => {
            Ok(services::serve(&kind, &std::env::var("PROOFRANGE_SEED").unwrap_or_default()).map(|()| 0)?)
        }
        Own::Bridge { command } => Ok(services::mcp::bridge::serve(command).map(|()| 0)?),
        Own::Mcp { server } => Ok(services::mcp::shim::serve(&server).map(|()| 0)?),
        Own::Call { calls } => Ok(services::mcp::caller::call(&calls).map(|()| 0)?),
        Own::Probe { .. } => Ok(0),
        Own::Supervise => Ok(assurance::subject::supervise(home?)?),
        Own::Hold => commands::hold::hold(home?),
    }
}
