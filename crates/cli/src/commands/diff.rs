//! `diff`.

use std::path::{Component, PathBuf};

use control::{Home, Live};
use edits::{Aside, Edit, Edits};
use evidence::Bundle;
use serde_json::json;

use crate::failure::{Done, Failure};
use crate::patch;
use crate::print::{self, Style, count};

/// The edits of a run that has ended, however it did.
pub fn edits_of(home: &Home, bundle: Bundle) -> Result<Edits, Failure> {
    super::recovery::wait_for(home, bundle.folder());
    if Live::with_bundle(home, bundle.folder()).is_some() {
        return Err(Failure::Failed(
            "the run is still going; its changes can be read once it has ended".to_owned(),
        ));
    }
    Ok(range::edits_of(bundle, home)?)
}

/// The edits of the run that is named, and `paths` in their plain form. Each must select something.
pub fn open(home: &Home, run: &str, paths: &[PathBuf]) -> Result<(Edits, Vec<PathBuf>), Failure> {
    let edits = edits_of(home, super::named::open(home, run)?)?;
    let plain = |path: &PathBuf| path.components().filter(|part| *part != Component::CurDir).collect();
    let paths: Vec<PathBuf> = paths.iter().map(plain).collect();
    match paths.iter().find(|path| !edits.all.iter().any(|edit| edit.path.starts_with(path))) {
        Some(path) => Err(Failure::Failed(format!(
            "the agent changed nothing at {}; paths are relative to the workspace",
            path.display()
        ))),
        None => Ok((edits, paths)),
    }
}

pub fn diff(home: &Home, run: &str, paths: &[PathBuf], all: bool, json: bool) -> Done {
    let (edits, paths) = open(home, run, paths)?;
    let mut selected = edits.select(edits.origin(), &paths);
    selected.retain(|(edit, _)| !edit.changes_nothing());
    let wanted = selected.iter().filter(|(_, aside)| all || aside.is_none()).map(|(edit, _)| *edit);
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
        return Err(Failure::Failed(
            "the bundle lacks some of the changes, and this machine has not kept them".to_owned(),
        ));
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
    Ok(0)
}
