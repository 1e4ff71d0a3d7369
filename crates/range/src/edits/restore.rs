//! Lays a run's edits over a fresh copy of its workspace, for a later run to go on from.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use evidence::{Change, Refs};

use super::{Edit, Edits, Plan, risk};
use crate::refs;

#[derive(Default)]
pub(crate) struct Restored {
    pub written: Vec<PathBuf>,
    /// The operator has changed these since.
    pub conflicts: Vec<PathBuf>,
    /// The bundle does not hold these.
    pub lost: Vec<PathBuf>,
    /// Branches made for commits whose own branch the operator has moved since.
    pub set_aside: Vec<String>,
}

fn is_in_git(edit: &Edit, names: &[&str]) -> bool {
    names.iter().any(|name| edit.path.starts_with(Path::new(".git").join(name)))
}

impl Edits {
    /// What the operator has changed since stays, so that a later `apply` cannot undo it.
    pub(crate) fn restore(&self, copy: &Path) -> io::Result<Restored> {
        let mut restored = Restored::default();
        let is_lost = |edit: &Edit| edit.content.as_ref().is_some_and(|content| !content.is_whole());
        let lacks_history = self.all.iter().any(|edit| is_in_git(edit, &["objects"]) && is_lost(edit));
        restored.lost.extend(lacks_history.then(|| "its commits".into()));
        let ((before, after), now) = (&self.refs, refs::read(copy));
        let stands_as = |then: &Refs| {
            (now.get("HEAD"), refs::checked_out(&now)) == (then.get("HEAD"), refs::checked_out(then))
        };
        let follows = !lacks_history && (stands_as(before) || stands_as(after));
        let mut plan = Plan::empty(self, copy);
        for edit in self.all.iter().filter(|edit| !edit.is("special")) {
            // Git packs and unpacks objects and refs as it likes, so their files say little.
            let is_wanted = match edit.path.starts_with(".git") {
                true if is_in_git(edit, &["objects"]) => !lacks_history && super::commits::is_object(edit),
                true => follows && !is_in_git(edit, &["refs", "packed-refs"]),
                false => true,
            };
            if is_wanted && is_lost(edit) {
                restored.lost.push(edit.path.clone());
            } else if is_wanted && !plan.is_already_there(edit)? {
                plan.ready.push(edit);
            }
        }
        let conflicts: HashSet<&Path> = plan.conflicts()?.iter().map(|conflict| conflict.path).collect();
        // The index changes whenever git is run, and must fit the commit that is checked out.
        plan.ready.retain(|edit| !conflicts.contains(&*edit.path) || is_in_git(edit, &["index"]));
        restored.conflicts =
            conflicts.into_iter().filter(|path| !risk::in_repository(path)).map(Path::to_owned).collect();
        restored.conflicts.sort();
        plan.carry_out()?;
        let written = plan.ready.iter().filter(|edit| edit.change != Change::Removed);
        restored.written = written.map(|edit| edit.path.clone()).collect();
        if !lacks_history && !refs::read(copy).is_empty() {
            self.restore_refs(&plan, &now, follows, &mut restored)?;
        }
        Ok(restored)
    }

    fn restore_refs(
        &self,
        plan: &Plan<'_>,
        now: &Refs,
        follows: bool,
        restored: &mut Restored,
    ) -> io::Result<()> {
        let (before, after) = &self.refs;
        let moved =
            after.iter().filter(|(name, id)| before.get(*name) != Some(id) && now.get(*name) != Some(id));
        for (name, id) in moved.filter(|(name, id)| refs::is_carried(name) && refs::is_id(id)) {
            let is_checked_out = now.get("HEAD").is_some_and(|head| head.strip_prefix("ref: ") == Some(name));
            let name = if now.get(name) == before.get(name) && (follows || !is_checked_out) {
                name.clone()
            } else {
                let branch = format!(
                    "proofrange/{}/{}",
                    self.run_id.replace('.', "-"),
                    name.replacen("refs/heads/", "", 1)
                );
                restored.set_aside.push(branch.clone());
                format!("refs/heads/{branch}")
            };
            let path = Path::new(".git").join(&name);
            if refs::is_carried(&name) && plan.can_hold_a_file(&path)? {
                plan.folder().join(&path).parent().map_or(Ok(()), fs::create_dir_all)?;
                fs::write(plan.folder().join(&path), format!("{id}\n"))?;
                restored.written.push(path);
            }
        }
        Ok(())
    }
}
