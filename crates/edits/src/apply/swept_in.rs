//! Finds what the agent's commits hold beyond its own edits. `git add -A` takes in the user's unfinished work too,
//! and the patch of the edits does not show that.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::filters;
use crate::changes::Edits;
use crate::git::{self, Scratch};
use crate::lfs;
use crate::merge::Folder;

/// The mode of a submodule's entry in a tree.
const SUBMODULE: &str = "160000";

impl Edits {
    /// The files in which the commits that the agent ended on change more than its edits do. `folder` is the
    /// user's, whose repository has the commits that the run began with.
    pub fn swept_in(&self, folder: Option<&Path>) -> io::Result<Vec<PathBuf>> {
        let Some((repository, last)) = self.top_repository().and_then(|top| Some((top, top.own_commit()?)))
        else {
            return Ok(Vec::new());
        };
        let own = folder.and_then(|folder| repository.in_folder(&Folder::private(folder)));
        let scratch = self.scratch_for(repository, own.as_deref(), last)?;
        let first = match repository.first_commit() {
            Some(first) => first.to_owned(),
            None => git::line(scratch.git().arg("mktree"))?,
        };
        let (mut swept, mut to_compare) = (Vec::new(), Vec::new());
        // Only its filter could say what such a file was committed as, and a `diff` runs none.
        let filtered = folder.map(filters::filtered).unwrap_or_default();
        for (path, committed) in changed_between(&scratch, &first, last)? {
            match (self.at(&path).map(|edit| &edit.before), committed) {
                (Some(None), None) => {}
                (Some(Some(_)), Some(_)) if filtered.contains(&path) => {}
                (Some(Some(start)), Some(committed)) => {
                    if let Some(bytes) = self.bytes(&path, start) {
                        let place = to_compare.len();
                        fs::write(scratch.path().join(format!("pointer{place}")), lfs::pointer(&bytes))?;
                        fs::write(scratch.path().join(format!("start{place}")), bytes)?;
                        to_compare.push((path, committed));
                    }
                }
                _ => swept.push(path),
            }
        }
        let known = ids_at_start(&scratch, to_compare.len())?;
        let differing = to_compare
            .into_iter()
            .enumerate()
            .filter(|(place, (_, id))| !known.contains(&(*place, id.clone())));
        swept.extend(differing.map(|(_, (path, _))| path));
        swept.sort();
        Ok(swept)
    }
}

/// Each file that differs between two commits, with its id in the first if that has it.
fn changed_between(scratch: &Scratch, first: &str, last: &str) -> io::Result<Vec<(PathBuf, Option<String>)>> {
    let printed = git::paths(&git::output(scratch.git().args(["diff-tree", "-r", "-z", first, last]))?);
    let file = |[entry, path]: &[PathBuf; 2]| {
        let entry = entry.to_str().filter(|entry| !entry.split([':', ' ']).any(|word| word == SUBMODULE))?;
        let id = entry.split(' ').nth(2).filter(|_| !entry.ends_with('A'));
        Some((path.clone(), id.map(str::to_owned)))
    };
    Ok(printed.as_chunks().0.iter().filter_map(file).collect())
}

/// The ids under which the files `start0` and so on may have been committed, each with its number: as they are,
/// with other line ends, or as the pointers `pointer0` and so on.
fn ids_at_start(scratch: &Scratch, count: usize) -> io::Result<HashSet<(usize, String)>> {
    let names = scratch.path().join("names");
    let mut ids = HashSet::new();
    for (form, line_ends) in [("start", "false"), ("start", "input"), ("pointer", "false")] {
        fs::write(&names, String::from_iter((0..count).map(|place| format!("{form}{place}\n"))))?;
        let mut hash = scratch.git();
        hash.args(["-c", &format!("core.autocrlf={line_ends}"), "hash-object", "--stdin-paths"])
            .stdin(File::open(&names)?);
        ids.extend(git::line(&mut hash)?.lines().map(str::to_owned).enumerate());
    }
    Ok(ids)
}
