//! `apply`: writes the agent's changes into the user's folder, and its commits to a branch.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use control::{Home, Live};
use edits::{Question, Report, Request, STASH_SUFFIX};
use range::Refusal;
use serde_json::{Value, json};

use crate::failure::{Done, Failure};
use crate::flags::RUN_HELP;
use crate::load;
use crate::print::{self, Style, count, list, safe};
use crate::views::patch;

#[derive(Args)]
pub struct Arguments {
    #[arg(help = RUN_HELP)]
    run: String,
    /// Only these files and folders, relative to the workspace, and no commits
    paths: Vec<PathBuf>,
    /// The folder to write into [default: the one that the workspace was copied from]
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
    /// Agree to every question: about hooks and settings, files that git cannot restore, and another branch
    #[arg(long)]
    yes: bool,
    /// Also merge the agent's commits into the branch that is checked out
    #[arg(long, conflicts_with = "paths")]
    commits: bool,
    /// Apply again what was applied before, and taken back
    #[arg(long)]
    again: bool,
    /// What to do with a file in which you and the agent changed the same lines
    #[arg(long, value_name = "CHOICE", default_value = "leave")]
    on_conflict: OnConflict,
    /// Say what would be written, skipped and in conflict, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Take back the last `apply` of this run
    #[arg(long, conflicts_with_all = ["paths", "commits", "again", "on_conflict", "dry_run"])]
    undo: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum OnConflict {
    /// Leave yours, and report the conflict
    Leave,
    /// Write both sides, between git's markers
    Mark,
    /// Take the agent's file in place of yours
    Agent,
    /// Keep yours, and count the conflict as settled
    Mine,
}

fn shown(path: &Path) -> String {
    safe(&path.to_string_lossy())
}

pub fn run(home: &Home, arguments: &Arguments, json: bool) -> Done {
    let bundle = load::edits::chosen_run(home, &arguments.run)?;
    let live = Live::with_bundle(home, bundle.folder());
    let edits = load::edits::edits_to_look_at(home, bundle)?;
    let own = load::edits::agents_own(home, edits.clone())?;
    let paths = load::edits::paths_in(&own, &arguments.paths)?;
    let no_origin = || Failure::new("the run had no workspace folder; name one with --to");
    let folder = arguments.to.as_ref().or(edits.run.origin.as_ref()).ok_or_else(no_origin)?;
    let folder = folder.canonicalize().map_err(|error| {
        Failure::new(format!("cannot open {}: {error}; name a folder with --to", folder.display()))
    })?;
    if let Some(top) = edits.top_meant_by(&folder).filter(|_| !arguments.undo) {
        let message =
            format!("the workspace was a whole repository, and {} is a part of one", folder.display());
        return Err(Refusal::new(message).help(format!("give its top: --to {}", top.display())).into());
    }
    // This may need the user's files as they are before the `apply`.
    let swept_in = arguments.commits.then(|| own.swept_in(Some(&folder)));
    // The journal holds the user's own files, so its folder must be theirs alone.
    home.clone().create()?;
    let report = if arguments.undo {
        let nothing = || {
            let (id, folder) = (&edits.run.id, folder.display());
            Failure::new(format!(
                "no `apply` of {id} to {folder} is left to undo; `proofrange runs` lists the other runs"
            ))
        };
        edits::undo(&edits.run.identity, &home.applied(), &folder)?.ok_or_else(nothing)?
    } else {
        let on_conflict = match arguments.on_conflict {
            OnConflict::Leave => edits::OnConflict::Leave,
            OnConflict::Mark => edits::OnConflict::Mark,
            OnConflict::Agent => edits::OnConflict::Agent,
            OnConflict::Mine => edits::OnConflict::Mine,
        };
        let request = Request {
            folder: &folder,
            paths: &paths,
            again: arguments.again,
            commits: arguments.commits,
            dry_run: arguments.dry_run,
            on_conflict,
        };
        let mut agrees = |question: Question<'_>| Ok(arguments.yes || (!arguments.dry_run && ask(question)?));
        match live {
            Some(live) => range::work_of(live.folder())
                .and_then(|work| work.apply_so_far(&home.applied(), &request, &mut agrees))?,
            None => edits::apply(&edits, &home.applied(), &request, &mut agrees)?,
        }
    };
    if json {
        print::out_value(&as_json(&report));
    } else {
        for (path, change) in &report.written {
            print::out(&format!("{change:<8} {}", shown(path)));
        }
    }
    tell_of_commits(&report, arguments);
    if let Some(swept_in) = swept_in.filter(|_| !report.moved.is_empty()) {
        patch::tell_of_swept_in(&swept_in);
    }
    tell(&report, arguments, &folder);
    Ok(evidence::Status::of(report.is_complete()))
}

/// With no terminal to ask at, the answer is no.
fn ask(question: Question<'_>) -> io::Result<bool> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Ok(false);
    }
    let text = match question {
        Question::Branch(doubt) => {
            format!("{}: {}. Apply it all the same?", Style::Caution.on_stderr("warning"), safe(doubt))
        }
        Question::File { edits, edit, why } => {
            format!(
                "{}\n{}: {why}. Apply this?",
                patch::render(edits, edit, Style::on_stderr),
                shown(&edit.path)
            )
        }
        Question::Destroys(paths) => {
            let listed = list(paths.iter().map(|path| shown(path)));
            format!(
                "The agent removed or took back work of yours that git cannot restore:{listed}\nDo the same here?"
            )
        }
    };
    write!(io::stderr(), "{text} [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

fn as_json(report: &Report) -> Value {
    let reasons = |list: &[(PathBuf, String)]| -> Value {
        list.iter().map(|(path, why)| json!({ "path": path.to_string_lossy(), "why": why })).collect()
    };
    let (top, inner): (Vec<_>, Vec<_>) =
        report.branches.iter().partition(|(path, _)| path == Path::new(".git"));
    let written = report
        .written
        .iter()
        .map(|(path, change)| json!({ "path": path.to_string_lossy(), "change": change }));
    let inner =
        inner.iter().map(|(path, name)| json!({ "repository": path.to_string_lossy(), "branch": name }));
    json!({
        "applied": Value::from_iter(written),
        "skipped": reasons(&report.skipped),
        "conflicts": reasons(&report.conflicts),
        "ignored": report.ignored,
        "branches": Value::from_iter(top.iter().map(|(_, name)| name.as_str())),
        "inner_branches": Value::from_iter(inner),
        "moved": Value::from_iter(report.moved.iter().map(|path| path.to_string_lossy())),
    })
}

fn tell_of_commits(report: &Report, arguments: &Arguments) {
    let place =
        |path: &Path| if path == Path::new(".git") { String::new() } else { format!(", in {}", shown(path)) };
    for (repository, name) in &report.branches {
        let (name, place) = (safe(name), place(repository));
        if name.contains(STASH_SUFFIX) {
            print::warn(&format!(
                "the agent left a stash{place}, which may hold uncommitted work of yours: git stash apply {name}"
            ));
        } else {
            print::say(&format!(
                "The agent's work in git {} on {name}{place}.",
                if arguments.dry_run { "would be" } else { "is" }
            ));
        }
    }
    if report.has_commits_to_merge && !arguments.commits {
        print::say(&format!(
            "To merge the commits that it ended on: proofrange apply {} --commits",
            safe(&arguments.run)
        ));
    }
    for repository in &report.moved {
        let what = if arguments.undo {
            "is back where it was"
        } else if arguments.dry_run {
            "would get the agent's commits"
        } else {
            "now has the agent's commits"
        };
        print::say(&format!(
            "The branch that is checked out{} {what}.",
            place(repository).replacen(',', "", 1)
        ));
    }
}

fn tell(report: &Report, arguments: &Arguments, folder: &Path) {
    let reasons = |all: &[(PathBuf, String)]| {
        list(all.iter().map(|(path, why)| format!("{}: {}", shown(path), safe(why))))
    };
    let others = [(report.already_there, "already there"), (report.ignored, "git-ignored")];
    let others: String = others
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, what)| format!("; {number} {what}"))
        .collect();
    let (did, changes) = (
        if arguments.undo {
            "Undid"
        } else if arguments.dry_run {
            "Would apply"
        } else {
            "Applied"
        },
        count(report.written.len() as u64, "change"),
    );
    // A branch that has moved has a line of its own, and its files are not among these.
    if !report.written.is_empty() || !others.is_empty() || report.moved.is_empty() {
        print::say(&format!("{did} {changes} in {}{others}.", shown(folder)));
    }
    if report.ignored > 0 {
        print::say("To apply a git-ignored file, name it. `diff --all` shows them.");
    }
    if !report.skipped.is_empty() {
        let skipped = count(report.skipped.len() as u64, "change");
        print::say(&format!(
            "{}: {skipped} skipped:{}",
            Style::Bad.on_stderr("error"),
            reasons(&report.skipped)
        ));
    }
    if !report.conflicts.is_empty() {
        let conflicts = count(report.conflicts.len() as u64, "conflict");
        print::say(&format!("{}: {conflicts}:{}", Style::Bad.on_stderr("error"), reasons(&report.conflicts)));
        if !arguments.undo && matches!(arguments.on_conflict, OnConflict::Leave) {
            print::say(
                "help: yours are untouched; `--on-conflict mark` writes both sides, and `agent` or `mine` takes one",
            );
        }
    }
}
