//! `diff`: prints what the agent changed in its workspace, as a patch.

use std::path::PathBuf;

use clap::Args;
use control::Home;
use edits::{Aside, Edit};
use evidence::Status;
use serde_json::json;

use crate::failure::{Done, Failure};
use crate::flags::RUN_HELP;
use crate::load;
use crate::print::{self, Style, count};
use crate::views::patch;

#[derive(Args)]
pub struct Arguments {
    #[arg(help = RUN_HELP)]
    run: String,
    /// Only these files and folders, relative to the workspace
    paths: Vec<PathBuf>,
    /// Show git-ignored files and git's own too
    #[arg(long)]
    all: bool,
}

pub fn run(home: &Home, Arguments { run, paths, all }: &Arguments, json: bool) -> Done {
    let (edits, paths) = load::edits::open(home, run, paths)?;
    let mut selected = edits.select(edits.origin(), &paths);
    selected.retain(|(edit, _)| !edit.changes_nothing());
    let wanted = selected.iter().filter(|(_, aside)| *all || aside.is_none()).map(|(edit, _)| *edit);
    if json {
        let describe = |edit: &Edit| {
            let patch = patch::render(&edits, edit, |_, text| text.to_owned()) + "\n";
            let kind = edit.after.as_ref().map(|after| after.type_name());
            json!({ "path": edit.path.to_string_lossy(), "change": edit.change(), "type": kind, "patch": patch })
        };
        print::out_value(&wanted.map(describe).collect());
    } else {
        for edit in wanted {
            print::out(&patch::render(&edits, edit, Style::on_stdout));
        }
    }
    if edits.is_incomplete {
        return Err(Failure::new("the bundle lacks some of the changes, and this machine has not kept them"));
    }
    let set_aside = |why| selected.iter().filter(|(_, aside)| *aside == Some(why)).count() as u64;
    match (set_aside(Aside::Ignored), set_aside(Aside::Repository)) {
        _ if selected.is_empty() => print::say("The agent changed no file."),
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
