//! What the agent did to the refs of one git repository in its workspace.

use std::collections::HashSet;
use std::path::PathBuf;

use evidence::Refs;
use serde::{Deserialize, Serialize};

use super::version::{Edit, Kind};
use crate::lfs;
use crate::refs::{self, is_id};

/// The branch that holds a stash of the agent's has this in its name.
pub const STASH_SUFFIX: &str = "+stash";

/// Where a repository's refs stood at the start of the run, and at its end.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Repository {
    /// Git's own folder, such as `.git` or `.git/modules/library`.
    #[serde(with = "sandbox::raw_path")]
    pub path: PathBuf,
    pub before: Refs,
    pub after: Refs,
}

fn adds_a_file(edit: &Edit) -> bool {
    edit.before.is_none() && edit.after.as_ref().is_some_and(|after| after.kind == Kind::File)
}

impl Repository {
    /// The commit that the agent ended on, if it is another than the run began on.
    pub fn own_commit(&self) -> Option<&str> {
        let commit = refs::checked_out(&self.after).filter(|commit| refs::is_id(commit))?;
        (refs::checked_out(&self.before) != Some(commit)).then_some(commit)
    }

    pub fn last_branch(&self) -> Option<&str> {
        self.after.get("HEAD")?.strip_prefix("ref: refs/heads/")
    }

    /// Whether the edit adds a loose object or a pack. Nothing else under `objects` is ever taken, and git
    /// changes no object that it has.
    pub fn is_new_object(&self, edit: &Edit) -> bool {
        let Ok(inside) = edit.path.strip_prefix(&self.path) else { return false };
        let is_named_so = match inside.to_string_lossy().split('/').collect::<Vec<_>>().as_slice() {
            ["objects", "pack", name] => name.ends_with(".pack") || name.ends_with(".idx"),
            ["objects", fan, name] => is_id(&format!("{fan}{name}")),
            _ => false,
        };
        is_named_so && adds_a_file(edit)
    }

    /// The usual path from here of the file that the edit adds to the store of Git LFS, if it does.
    pub fn new_lfs_object(&self, edit: &Edit) -> Option<PathBuf> {
        edit.path.strip_prefix(&self.path).ok().filter(|_| adds_a_file(edit)).and_then(lfs::object_at)
    }

    /// The short name and the id of each of those refs that is a branch of commits.
    pub fn branches_to_make(&self, stem: &str) -> Vec<(String, String)> {
        let all = self.refs_to_make(stem).into_iter().filter(|(name, _)| !name.contains(STASH_SUFFIX));
        all.filter_map(|(name, id)| Some((name.strip_prefix("refs/heads/")?.to_owned(), id))).collect()
    }

    /// The full name and the id of a ref for each branch, tag, set of notes and stash that the agent made or moved.
    pub fn refs_to_make(&self, stem: &str) -> Vec<(String, String)> {
        let moved = self.after.iter().filter(|(name, id)| is_id(id) && self.before.get(*name) != Some(id));
        let (mut heads, mut others, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        let old: HashSet<&String> = self.before.values().collect();
        let mut older_stashes = 1;
        // In reverse, so that a branch gives its name to a commit before a detached `HEAD` does.
        for (name, id) in moved.rev() {
            if let Some(branch) = name.strip_prefix("refs/heads/").or((name == "HEAD").then_some("detached"))
            {
                if seen.insert(id) && (name != "HEAD" || !old.contains(id)) {
                    heads.push((branch, id.clone()));
                }
            } else if let Some(tag) = name.strip_prefix("refs/tags/") {
                others.push((format!("refs/tags/{stem}/{tag}"), id.clone()));
            } else if let Some(notes) = name.strip_prefix("refs/notes/") {
                others.push((format!("refs/notes/{stem}/notes/{notes}"), id.clone()));
            } else if name == "refs/stash" && !old.contains(id) {
                others.push((format!("refs/heads/{stem}{STASH_SUFFIX}"), id.clone()));
            } else if name.starts_with(refs::OLDER_STASH) && !old.contains(id) {
                older_stashes += 1;
                others.push((format!("refs/heads/{stem}{STASH_SUFFIX}-{older_stashes}"), id.clone()));
            }
        }
        let is_only_one = heads.len() == 1;
        let name = |branch| {
            if is_only_one { format!("refs/heads/{stem}") } else { format!("refs/heads/{stem}/{branch}") }
        };
        let mut all: Vec<_> =
            heads.into_iter().map(|(branch, id)| (name(branch), id)).chain(others).collect();
        all.sort();
        all
    }
}
