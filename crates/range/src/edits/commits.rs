//! Brings the agent's commits into the operator's repository, as a branch.
//!
//! Of the agent's `.git`, only objects and the ids of branch heads are used. They go into a new
//! repository with no settings and no hooks, and git checks each object as it fetches from there.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::io;
use std::path::Path;

use super::{Edit, Edits};
use crate::git::{self, Scratch, git};
use crate::refs::is_id;

/// The branch that holds the agent's latest stash ends with this.
pub const STASH_SUFFIX: &str = "+stash";

impl Edits {
    /// Gives the branches that now hold them.
    pub fn bring_commits(&self, folder: &Path) -> io::Result<Vec<String>> {
        let heads = self.branches_to_make();
        if heads.is_empty() || !folder.join(".git").is_dir() {
            return Ok(Vec::new());
        }
        let scratch = Scratch::beside(folder)?;
        for edit in self.all.iter().filter(|edit| is_object(edit)) {
            let bytes = self.bytes(edit.content.as_ref()).ok_or_else(|| {
                io::Error::other(format!("the bundle did not keep {}", edit.path.display()))
            })?;
            let file = scratch.path().join(&edit.path);
            file.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(file, bytes)?;
        }
        for (branch, id) in &heads {
            fs::write(scratch.path().join(".git/refs/heads/agent"), id)?;
            let mut fetch = git(folder);
            fetch.env("GIT_ALLOW_PROTOCOL", "file").args([
                "-c",
                "fetch.fsckObjects=true",
                "fetch",
                "--quiet",
                "--no-tags",
            ]);
            fetch.args([
                "--no-write-fetch-head",
                "--no-recurse-submodules",
                "--no-auto-gc",
                "--update-shallow",
            ]);
            git::output(fetch.arg(scratch.path()).arg(format!("refs/heads/agent:refs/heads/{branch}")))?;
        }
        Ok(heads.into_iter().map(|(branch, _)| branch).collect())
    }

    /// The repositories in which the agent committed, and whose history cannot come over.
    pub fn stranded_repositories(&self, folder: &Path) -> BTreeSet<&Path> {
        let heads = self.all.iter().filter(|edit| edit.is("file"));
        let tops = heads.filter_map(|edit| {
            edit.path.ancestors().find(|above| above.ends_with(".git/refs/heads"))?.ancestors().nth(3)
        });
        tops.filter(|top| top.file_name().is_some() || !folder.join(".git").is_dir()).collect()
    }

    /// A stash can hold the operator's own uncommitted work, which the applied files then lack.
    fn branches_to_make(&self) -> Vec<(String, String)> {
        let (stem, heads) = (format!("proofrange/{}", self.run_id.replace('.', "-")), self.moved_heads());
        let named = heads.iter().map(|(name, id)| {
            (if heads.len() == 1 { stem.clone() } else { format!("{stem}/{name}") }, id.clone())
        });
        let stash = self
            .at(Path::new(".git/refs/stash"))
            .and_then(|edit| String::from_utf8(self.bytes(edit.content.as_ref())?).ok());
        let stash = stash
            .map(|id| (format!("{stem}{STASH_SUFFIX}"), id.trim().to_owned()))
            .filter(|(_, id)| is_id(id));
        named.chain(stash).collect()
    }

    /// Each branch that the agent made or moved, with its commit. One commit is given once.
    fn moved_heads(&self) -> BTreeMap<String, String> {
        let text = |content| String::from_utf8_lossy(&self.bytes(content).unwrap_or_default()).into_owned();
        let mut heads = BTreeMap::new();
        if let Some(packed) = self.at(Path::new(".git/packed-refs")) {
            let before = text(packed.original.as_ref());
            let after = text(packed.content.as_ref());
            let new = after.lines().filter(|line| !before.lines().any(|old| old == *line));
            // Packing moves a branch's file into this one, and the branch stays where it was.
            let was_loose = |id: &str, name: &str| {
                self.at(&Path::new(".git/refs/heads").join(name))
                    .is_some_and(|e| text(e.original.as_ref()).trim() == id)
            };
            let moved = new
                .filter_map(|line| line.split_once(" refs/heads/"))
                .filter(|(id, name)| !was_loose(id, name));
            heads.extend(moved.map(|(id, name)| (name.to_owned(), id.to_owned())));
        }
        for edit in self.all.iter().filter(|edit| edit.is("file")) {
            let name = if edit.path == Path::new(".git/HEAD") {
                Ok(Path::new("detached"))
            } else {
                edit.path.strip_prefix(".git/refs/heads")
            };
            heads.extend(
                name.ok()
                    .and_then(Path::to_str)
                    .map(|name| (name.to_owned(), text(edit.content.as_ref()).trim().to_owned())),
            );
        }
        let mut seen = HashSet::new();
        heads.retain(|_, id| is_id(id) && seen.insert(id.clone()));
        heads
    }
}

/// A loose object or a pack. Nothing else under `objects` is taken.
pub(super) fn is_object(edit: &Edit) -> bool {
    let is_named_so = match edit.path.to_string_lossy().split('/').collect::<Vec<_>>().as_slice() {
        [".git", "objects", "pack", name] => name.ends_with(".pack") || name.ends_with(".idx"),
        [".git", "objects", fan, name] => is_id(&format!("{fan}{name}")),
        _ => false,
    };
    is_named_so && edit.is("file")
}
