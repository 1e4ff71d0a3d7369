//! `stop`: stops runs and batches at once, and keeps their evidence.

use std::io;
use std::path::PathBuf;

use batch::Head;
use clap::Args;
use control::{Home, Live, Stopped};
use evidence::Status;
use serde_json::json;

use crate::failure::{Done, Failure};
use crate::flags::RUN_HELP;
use crate::load::batches;
use crate::print::{self, safe};
use crate::{cluster, recovery};

#[derive(Args)]
pub struct Arguments {
    #[arg(help = RUN_HELP, required_unless_present = "all")]
    run: Option<String>,
    /// Stop every live run
    #[arg(long, conflicts_with = "run")]
    all: bool,
}

/// To stop a run that has already ended is no error.
pub fn run(home: &Home, Arguments { run, .. }: &Arguments, json: bool) -> Done {
    let results = stop_runs(home, run.as_deref(), None)?;
    if json {
        let describe = |(id, result): &(String, io::Result<Stopped>)| {
            let forced = matches!(result, Ok(Stopped::Killed));
            json!({ "run_id": id, "stopped": result.is_ok(), "forced": forced })
        };
        print::out_value(&results.iter().map(describe).collect());
    }
    if results.is_empty() {
        match run {
            Some(run) => print::say(&format!("{} has already ended.", safe(run))),
            None => print::say("No run is live."),
        }
    }
    let mut status = Status::Yes;
    for (id, result) in &results {
        match outcome(id, result) {
            Ok(words) => print::say(&words),
            Err(failure) => status = failure.report(),
        }
    }
    Ok(status)
}

/// Stops `run`, or every run if there is none. Gives each one's id, and how its stop went.
pub fn stop_runs(
    home: &Home,
    run: Option<&str>,
    by: Option<&str>,
) -> Result<Vec<(String, io::Result<Stopped>)>, Failure> {
    let runs = match run {
        Some(run) => Live::with_bundle(home, &home.resolve(run)?).into_iter().collect(),
        None => Live::list(home),
    };
    // They are stopped side by side, so that one stuck run does not keep the next one alive.
    let results: Vec<io::Result<Stopped>> = std::thread::scope(|scope| {
        let start = |run| {
            std::thread::Builder::new().spawn_scoped(scope, move || stop_one(home, run, by)).map_err(|_| run)
        };
        let threads: Vec<_> = runs.iter().map(start).collect();
        let lost = |_| Err(io::Error::other("its thread failed"));
        threads
            .into_iter()
            .map(|thread| {
                thread.map_or_else(|run| stop_one(home, run, by), |t| t.join().unwrap_or_else(lost))
            })
            .collect()
    });
    recovery::finish_all(home);
    Ok(runs
        .into_iter()
        .map(|run| run.description.run_id)
        .zip(results)
        .chain(batches::orphans(home, run).into_iter().map(stop_orphan))
        .collect())
}

/// Says in words how one stop went.
pub fn outcome(id: &str, result: &io::Result<Stopped>) -> Result<String, Failure> {
    match result {
        Ok(Stopped::Ended) => Ok(format!("Stopped {id}.")),
        Ok(Stopped::WindingUp) => {
            Ok(format!("Stopped {id}. It is still verifying or sealing; stop it again to end that too."))
        }
        Ok(Stopped::Killed) => Ok(format!(
            "Stopped {id} by killing its supervisor, which did not answer. Its verdict is unknown."
        )),
        Err(error) => Err(Failure::new(format!("cannot stop {id}: {error}"))),
    }
}

fn stop_one(home: &Home, run: &Live, by: Option<&str>) -> io::Result<Stopped> {
    let stopped = run.stop(by)?;
    if stopped == Stopped::Killed {
        recovery::finish(run, home, range::Death::Stopped, true);
    }
    Ok(stopped)
}

fn stop_orphan((folder, head): (PathBuf, Head)) -> (String, io::Result<Stopped>) {
    let stopped = cluster::stop_batch(&folder, &head).map_err(|refusal| io::Error::other(refusal.message));
    (head.batch_id, stopped.map(|()| Stopped::Ended))
}
