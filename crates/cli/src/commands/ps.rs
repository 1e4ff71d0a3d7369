//! `ps`: lists the live runs and batches.

use control::{Home, Live};
use evidence::Status;
use serde_json::json;

use crate::failure::Done;
use crate::load::batches;
use crate::print::{self, brief};

pub fn run(home: &Home, json: bool) -> Done {
    for (_, head) in batches::orphans(home, None) {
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
        return Ok(Status::Yes);
    }
    if runs.is_empty() {
        print::say("No run is live.");
        return Ok(Status::Yes);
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
    Ok(Status::Yes)
}
