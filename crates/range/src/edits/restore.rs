//! Lays a run's edits over a fresh copy of its workspace, for a later run to go on from.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use evidence::Change;

use super::{Edit, Edits, Plan, risk};

pub(crate) struct Restored {
    pub written: Vec<PathBuf>,
    /// The operator has changed these since, or the bundle does not hold them.
    pub left_out: Vec<PathBuf>,
}

fn is_in_git(edit: &Edit, names: &[&str]) -> bool {
    names.iter().any(|name| edit.path.starts_with(Path::new(".git").join(name)))
}

impl Edits {
    /// What the operator has changed since stays, so that a later `apply` cannot undo it.
    pub(crate) fn restore(&self, copy: &Path) -> io::Result<Restored> {
        let mut plan = Plan::empty(self, copy);
        let mut left_out = Vec::new();
        for edit in self.all.iter().filter(|edit| !edit.is("special")) {
            if edit.content.as_ref().is_some_and(|content| content.truncated) {
                left_out.push(edit.path.clone());
            } else if !plan.is_already_there(edit)? {
                plan.ready.push(edit);
            }
        }
        let conflicts: HashSet<&Path> = plan.conflicts()?.iter().map(|conflict| conflict.path).collect();
        // A repository is taken whole or not at all: its index changes whenever git is run.
        let has_moved_on = plan
            .ready
            .iter()
            .any(|edit| conflicts.contains(&*edit.path) && is_in_git(edit, &["HEAD", "refs", "packed-refs"]));
        left_out.extend(has_moved_on.then(|| ".git".into()));
        plan.ready.retain(|edit| match conflicts.contains(&*edit.path) {
            _ if has_moved_on && edit.path.starts_with(".git") => {
                is_in_git(edit, &["objects"]) && edit.change == Change::Added
            }
            true if edit.path == Path::new(".git/index") => edit.change == Change::Modified,
            true => {
                left_out.extend((!risk::in_repository(&edit.path)).then(|| edit.path.clone()));
                false
            }
            false => true,
        });
        plan.carry_out()?;
        let written = plan.ready.iter().filter(|edit| edit.change != Change::Removed);
        Ok(Restored { written: written.map(|edit| edit.path.clone()).collect(), left_out })
    }
}
