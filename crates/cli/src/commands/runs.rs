//! `runs`: lists past runs, and what of each has not been applied.

use clap::Args;
use control::{Home, Live};
use evidence::{Bundle, Event, Keyring, Status};
use serde_json::{Value, json};

use crate::failure::Done;
use crate::load::edits::{has_files_aside, waiting};
use crate::print::{self, brief, count, safe};

const MAX_LISTED: usize = 20;

#[derive(Args)]
pub struct Arguments {
    /// List them all, and not only the latest 20
    #[arg(long)]
    all: bool,
}

struct Row {
    id: String,
    age: String,
    verdict: String,
    folder: Option<String>,
    command: Vec<String>,
    /// `None` if that cannot be told.
    waiting: Option<edits::Waiting>,
    has_files_aside: bool,
}

pub fn run(home: &Home, Arguments { all }: &Arguments, json: bool) -> Done {
    let (trusted, live) = (Keyring::at(home.keys()).trusted()?, Live::list(home));
    let mut latest = control::latest_runs(home);
    let more = latest.len().saturating_sub(MAX_LISTED) * usize::from(!all);
    latest.truncate(latest.len() - more);
    let mut rows = Vec::new();
    for (time, id) in latest {
        let bundle = Bundle::at(home.resolve(&id)?);
        let is_live = live.iter().any(|run| run.description.run_id == id);
        rows.push(Row {
            age: age(time.elapsed().unwrap_or_default().as_secs()),
            verdict: if is_live { "live".to_owned() } else { bundle.summary(&trusted).0.verdict.to_string() },
            folder: bundle
                .origin()
                .ok()
                .and_then(|origin| Some(origin.workspace?.to_string_lossy().into_owned())),
            command: command_of(&bundle),
            has_files_aside: has_files_aside(home, &bundle),
            waiting: waiting(home, bundle).ok(),
            id,
        });
    }
    if json {
        print::out_value(&rows.iter().map(as_json).collect());
    } else if rows.is_empty() {
        print::say("There is no run yet.");
    } else {
        print_table(&rows);
    }
    if more > 0 {
        print::say(&format!("There are {more} older ones; --all lists them."));
    }
    Ok(Status::Yes)
}

fn age(seconds: u64) -> String {
    match seconds {
        ..60 => format!("{seconds}s"),
        60..3600 => format!("{}m", seconds / 60),
        3600..86_400 => format!("{}h", seconds / 3600),
        _ => format!("{}d", seconds / 86_400),
    }
}

fn command_of(bundle: &Bundle) -> Vec<String> {
    let start = |event| match event {
        Ok(Event::ProcessStart { host, command, .. }) if host == contract::AGENT => Some(command),
        _ => None,
    };
    bundle.events().ok().and_then(|mut events| events.find_map(start)).unwrap_or_default()
}

fn as_json(row: &Row) -> Value {
    let waiting =
        row.waiting.map(|waiting| json!({ "files": waiting.files, "commits": waiting.has_commits }));
    json!({ "run_id": row.id, "verdict": row.verdict, "workspace": row.folder, "command": row.command, "not_applied": waiting, "outside_files": row.has_files_aside })
}

fn not_applied(row: &Row) -> String {
    let Some(edits::Waiting { files, has_commits }) = row.waiting else { return "unknown".to_owned() };
    let parts = [
        (files > 0, count(files, "file")),
        (has_commits, "commits".into()),
        (row.has_files_aside, "outside files".into()),
    ];
    let parts = Vec::from_iter(parts.into_iter().filter(|(is_so, _)| *is_so).map(|(_, words)| words));
    if parts.is_empty() { "-".to_owned() } else { parts.join(", ") }
}

fn print_table(rows: &[Row]) {
    let cells = |row: &Row| {
        let name = row.folder.as_deref().map_or("", |folder| folder.rsplit('/').next().unwrap_or(folder));
        [
            safe(&row.id),
            row.age.clone(),
            row.verdict.clone(),
            not_applied(row),
            brief(name, 24),
            brief(&print::command(&row.command), 40),
        ]
    };
    let head = ["RUN", "AGE", "VERDICT", "NOT APPLIED", "FOLDER", "COMMAND"].map(str::to_owned);
    let lines = Vec::from_iter([head].into_iter().chain(rows.iter().map(cells)));
    let width = |column: usize| {
        lines.iter().filter_map(|line| line.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: [usize; 6] = std::array::from_fn(width);
    for line in &lines {
        let padded: String =
            line.iter().zip(widths).map(|(cell, width)| format!("{cell:<width$}  ")).collect();
        print::out(padded.trim_end());
    }
}
