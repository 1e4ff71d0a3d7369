//! `ps` and `stop`.

use std::io;

use control::{Home, Live, Stopped};
use serde_json::json;

use crate::failure::{Done, Failure};
use crate::print::{self, brief, safe};

pub fn ps(home: &Home, json: bool) -> Done {
    for (_, head) in super::batch::orphans(home, None) {
        print::warn(&format!(
            "the batch {} has died, and may still have pods; resume it, or stop it",
            head.batch_id
        ));
    }
    let runs = Live::list(home);
    let pid = |run: &Live| run.supervisor_pid().map(|pid| pid.as_raw_pid());
    if json {
        let describe = |run: &Live| {
            let control::Description { run_id, job, stage, command, started, bundle, .. } = &run.description;
            json!({
                "run_id": run_id, "pid": pid(run), "job": job, "stage": stage, "command": command,
                "started": started, "bundle": bundle.to_string_lossy(),
            })
        };
        print::out_value(&runs.iter().map(describe).collect());
        return Ok(0);
    }
    if runs.is_empty() {
        print::say("No run is live.");
        return Ok(0);
    }
    let width = runs.iter().map(|run| run.description.run_id.len()).max().unwrap_or(0).max(3);
    print::out(&format!("{:<width$}  {:<8} {:<8} {:<8} COMMAND", "RUN", "PID", "STAGE", "AGE"));
    for run in &runs {
        let about = &run.description;
        let age = about
            .started
            .parse()
            .map(|started| jiff::Timestamp::now().duration_since(started).unsigned_abs());
        let (age, pid) = (contract::show_duration(age.unwrap_or_default()), pid(run).unwrap_or_default());
        let command = brief(&print::command(&about.command), 60);
        print::out(&format!("{:<width$}  {pid:<8} {:<8} {age:<8} {command}", about.run_id, about.stage));
    }
    Ok(0)
}

/// With no `run`, stops them all. Gives each one's id, and how it went.
pub fn stop_runs(home: &Home, run: Option<&str>) -> Result<Vec<(String, io::Result<Stopped>)>, Failure> {
    let runs = match run {
        Some(run) => Live::with_bundle(home, &home.resolve(run)?).into_iter().collect(),
        None => Live::list(home),
    };
    // Side by side, so that one stuck run does not keep the next one alive.
    let results: Vec<io::Result<Stopped>> = std::thread::scope(|scope| {
        let start = |run| {
            std::thread::Builder::new().spawn_scoped(scope, move || stop_one(home, run)).map_err(|_| run)
        };
        let threads: Vec<_> = runs.iter().map(start).collect();
        let lost = |_| Err(io::Error::other("its thread failed"));
        threads
            .into_iter()
            .map(|thread| thread.map_or_else(|run| stop_one(home, run), |t| t.join().unwrap_or_else(lost)))
            .collect()
    });
    super::recovery::finish_all(home);
    Ok(runs
        .into_iter()
        .map(|run| run.description.run_id)
        .zip(results)
        .chain(super::batch::orphans(home, run).into_iter().map(super::batch::stop_orphan))
        .collect())
}

pub fn outcome(id: &str, result: &io::Result<Stopped>) -> Result<String, Failure> {
    match result {
        Ok(Stopped::Ended) => Ok(format!("Stopped {id}.")),
        Ok(Stopped::WindingUp) => {
            Ok(format!("Stopped {id}. It is still verifying or sealing; stop it again to end that too."))
        }
        Ok(Stopped::Killed) => Ok(format!(
            "Stopped {id} by killing its supervisor, which did not answer. Its verdict is unknown."
        )),
        Err(error) => Err(Failure::Failed(format!("cannot stop {id}: {error}"))),
    }
}

/// A run that has already ended is no error.
pub fn stop(home: &Home, run: Option<&str>, json: bool) -> Done {
    let results = stop_runs(home, run)?;
    let describe = |(id, result): &(String, io::Result<Stopped>)| json!({ "run_id": id, "stopped": result.is_ok(), "forced": matches!(result, Ok(Stopped::Killed)) });
    json.then(|| print::out_value(&results.iter().map(describe).collect()));
    if results.is_empty() {
        print::say(
            &run.map_or_else(
                || "No run is live.".to_owned(),
                |run| format!("{} has already ended.", safe(run)),
            ),
        );
    }
    let tell = |(id, result): &(String, _)| {
        outcome(id, result).map_or_else(|failure| failure.report(), |words| (print::say(&words), 0).1)
    };
    Ok(results.iter().map(tell).max().unwrap_or(0))
}

fn stop_one(home: &Home, run: &Live) -> io::Result<Stopped> {
    let stopped = run.stop()?;
    if stopped == Stopped::Killed {
        super::recovery::finish(run, home, range::Death::Stopped, true);
    }
    Ok(stopped)
}
