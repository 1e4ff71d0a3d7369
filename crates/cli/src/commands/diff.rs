//! `diff`: prints what the agent changed in its workspace, as a patch.

use std::path::{Path, PathBuf};

use clap::Args;
use control::Home;
use edits::{Aside, Commits, Edit, Edits};
use evidence::Status;
use serde_json::json;

use crate::failure::{Done, Failure};
use crate::flags::RUN_HELP;
use crate::load;
use crate::print::{self, Style, brief, count, safe};
use crate::views::patch;
use crate::views::recorded::{self, Recorded};

#[derive(Args)]
pub struct Arguments {
    #[arg(help = RUN_HELP)]
    run: String,
    /// Only these files and folders, relative to the workspace, or full paths under `record`
    paths: Vec<PathBuf>,
    /// Show git-ignored files and git's own too
    #[arg(long)]
    all: bool,
    /// Show only how many lines each file has gained and lost
    #[arg(long)]
    stat: bool,
}

pub fn run(home: &Home, Arguments { run, paths, all, stat }: &Arguments, json: bool) -> Done {
    let bundle = load::bundles::open(home, run)?;
    let beside =
        recorded::changes(&bundle, paths, if json { |_, text| text.to_owned() } else { Style::on_stdout })?;
    let is_beside = |path: &&PathBuf| beside.iter().any(|one| Path::new(&one.path).starts_with(path));
    let inside = Vec::from_iter(paths.iter().filter(|path| !is_beside(path)).cloned());
    let edits = load::edits::edits_to_look_at(home, bundle)?;
    let edits = load::edits::agents_own(home, edits)?;
    let (is_only_beside, paths) =
        (inside.is_empty() && !paths.is_empty(), load::edits::paths_in(&edits, &inside)?);
    let (taken_back, selected): (Vec<_>, Vec<_>) = edits
        .select(edits.origin(), &paths)
        .into_iter()
        .filter(|_| !is_only_beside)
        .partition(|(edit, _)| edit.changes_nothing());
    let wanted = selected.iter().filter(|(_, aside)| *all || aside.is_none()).map(|(edit, _)| *edit);
    if json {
        let describe = |edit: &Edit| {
            let patch = patch::render(&edits, edit, |_, text| text.to_owned()) + "\n";
            let kind = edit.after.as_ref().map(|after| after.type_name());
            json!({ "path": edit.path.to_string_lossy(), "change": edit.change(), "type": kind, "patch": patch })
        };
        let others = beside.iter().map(
            |one| json!({ "path": one.path, "change": one.change, "patch": format!("{}\n", one.patch) }),
        );
        print::out_value(&wanted.map(describe).chain(others).collect());
    } else {
        let commits =
            if paths.is_empty() && !is_only_beside { commits_of(&edits, !stat) } else { Vec::new() };
        for Commits { branch, lines, .. } in &commits {
            print::say(&format!("{}, for the branch {}:", count(lines.len() as u64, "commit"), safe(branch)));
            print::say(&lines.iter().map(|line| format!("  {}\n", brief(line, 200))).collect::<String>());
        }
        if !commits.is_empty() {
            patch::tell_of_swept_in(&edits.swept_in(edits.origin()));
        }
        if *stat {
            print::out_lines(&patch::stat(&edits, wanted, Style::on_stdout));
        } else {
            for edit in wanted {
                print::out(&patch::render(&edits, edit, Style::on_stdout));
            }
        }
        for Recorded { path, change, patch } in &beside {
            print::out(&if *stat { format!(" {} | {change}", safe(path)) } else { patch.clone() });
        }
        for (branch, text) in
            commits.iter().filter_map(|commits| Some((&commits.branch, commits.patch.as_ref()?)))
        {
            print::say(&format!("The agent did not end on {}, so its files lack this:", safe(branch)));
            print::out(&patch::of_git(text, Style::on_stdout));
        }
    }
    if edits.is_incomplete {
        return Err(Failure::new("the bundle lacks some of the changes, and this machine has not kept them"));
    }
    let taken_back = Vec::from_iter(taken_back.iter().filter(|(_, aside)| aside.is_none()));
    for (edit, _) in &taken_back {
        let path = safe(&edit.path.to_string_lossy());
        print::say(&format!(
            "The agent has taken back its change to {path}. If you have had that, `apply` takes it back too."
        ));
    }
    let set_aside = |why| selected.iter().filter(|(_, aside)| *aside == Some(why)).count() as u64;
    match (set_aside(Aside::Ignored), set_aside(Aside::Repository)) {
        _ if selected.is_empty() && taken_back.is_empty() && beside.is_empty() => {
            print::say("The agent changed no file.")
        }
        (ignored, own) if !all && ignored + own > 0 => {
            print::say(&format!(
                "Not shown: {}, and {own} of git's own. --all shows them.",
                count(ignored, "git-ignored file")
            ));
        }
        _ => {}
    }
    Ok(Status::Yes)
}

/// The files are worth showing even if git cannot read the commits.
fn commits_of(edits: &Edits, with_patches: bool) -> Vec<Commits> {
    edits.commits(with_patches).unwrap_or_else(|error| {
        print::warn(&format!("the agent's commits cannot be listed: {error}"));
        Vec::new()
    })
}
