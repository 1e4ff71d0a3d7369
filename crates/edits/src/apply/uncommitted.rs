//! Finds the writes that would destroy something of the user's that git cannot restore.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::journal::Applied;
use crate::changes::version::has_same_content;
use crate::changes::{Edits, Kind};
use crate::git::{self, git};
use crate::merge::{Folder, Side, Write, lines, takes_back};

/// An ordinary edit may change every line of a file that has fewer.
const LEAST_LINES_REPLACED: usize = 3;

/// What one repository's index has, by paths from the folder that it was asked in.
struct Index {
    tracked: HashSet<PathBuf>,
    /// The files whose content in the folder is the index's own.
    clean: HashSet<PathBuf>,
}

impl Index {
    /// One listing gives both sets. So if git fails, no file counts as clean, and none is destroyed unasked.
    fn of(folder: &Path) -> Self {
        let (mut tracked, mut unclean) = (HashSet::new(), HashSet::new());
        for line in git::listed(folder, &["-v", "--cached", "--modified"]) {
            let [tag, b' ', path @ ..] = line.as_os_str().as_bytes() else { continue };
            let path = PathBuf::from(OsStr::from_bytes(path));
            // A modified file has a second line, with the tag `C`. A file that git does not look at, since it
            // is marked as unchanged or left out, has a tag of its own too.
            if *tag != b'H' {
                unclean.insert(path.clone());
            }
            tracked.insert(path);
        }
        Self { clean: &tracked - &unclean, tracked }
    }
}

pub(super) struct Uncommitted<'a> {
    edits: &'a Edits,
    folder: &'a Folder,
    /// The digests of what is safe elsewhere: a file that the agent only moved, or that an earlier run made.
    elsewhere: HashSet<String>,
    indexes: HashMap<PathBuf, Index>,
}

impl<'a> Uncommitted<'a> {
    pub fn new(edits: &'a Edits, folder: &'a Folder, writes: &[Write<'_>], applied: &Applied) -> Self {
        let leaving: HashSet<u64> = writes
            .iter()
            .filter_map(|write| write.present.as_ref())
            .map(|present| present.version.size)
            .collect();
        let arriving = writes.iter().filter_map(|write| match &write.new.as_ref()?.content {
            Side::Theirs(version) if leaving.contains(&version.size) => {
                edits.with_digest(&write.edit.path, version).digest
            }
            _ => None,
        });
        Self {
            edits,
            folder,
            elsewhere: arriving.chain(applied.written.iter().cloned()).collect(),
            indexes: HashMap::new(),
        }
    }

    /// True if the write removes, empties or wholly replaces a file that git does not have, or if it takes a tracked file's
    /// uncommitted changes back, as `git checkout` or `git stash` would. An ordinary edit does neither.
    pub fn is_destroyed_by(&mut self, write: &Write<'_>) -> io::Result<bool> {
        let (path, Some(present)) = (&write.edit.path, &write.present) else { return Ok(false) };
        let ours = &present.version;
        let is_an_agents =
            write.edit.carried.iter().any(|step| has_same_content(step.version.as_ref(), Some(ours)));
        if is_an_agents || ours.digest.as_ref().is_some_and(|digest| self.elsewhere.contains(digest)) {
            return Ok(false);
        }
        // A submodule has an index of its own.
        let mut above = path.ancestors().skip(1);
        let top =
            above.find(|above| self.folder.path.join(above).join(".git").exists()).unwrap_or(Path::new(""));
        let (repository, inside) = (self.folder.path.join(top), path.strip_prefix(top).unwrap_or(path));
        let index = self.indexes.entry(top.to_owned()).or_insert_with(|| Index::of(&repository));
        if index.clean.contains(inside) {
            return Ok(false);
        }
        let Some(new) = write.new.as_ref().filter(|new| new.kind == ours.kind) else { return Ok(true) };
        if matches!(&new.content, Side::Theirs(version) if version.size == 0) {
            return Ok(true);
        }
        let is_large = ours.is_large() || matches!(&new.content, Side::Theirs(version) if version.is_large());
        if ours.kind != Kind::File || is_large {
            return Ok(false);
        }
        let own = self.folder.open(path, Kind::File)?.into_bytes()?;
        let result = self.folder.content(self.edits, path, new)?.into_bytes()?;
        let own_lines = lines(&own);
        let is_replaced = own_lines.len() >= LEAST_LINES_REPLACED && own_lines.is_disjoint(&lines(&result));
        if is_replaced || !index.tracked.contains(inside) {
            return Ok(is_replaced);
        }
        let mut name = OsString::from(":./");
        name.push(inside);
        // A file that is in the middle of a merge has no one version in the index.
        let Ok(staged) = git::output(git(&repository).args(["cat-file", "blob"]).arg(name)) else {
            return Ok(false);
        };
        Ok(takes_back(&staged, &own, &result))
    }
}
