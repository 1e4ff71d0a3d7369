//! Finds the writes that would destroy something of the user's that git cannot restore.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::filters;
use super::journal::Applied;
use crate::changes::version::has_same_content;
use crate::changes::{Edits, Kind, Source};
use crate::git::{self, git};
use crate::lfs;
use crate::merge::{Folder, Side, Write, lines, takes_back};

/// An ordinary edit may change every line of a file that has no more than these.
const FEW_LINES: usize = 2;
const FEW_BYTES: usize = 200;

/// What one repository's index has, by paths from the folder that it was asked in.
struct Index {
    tracked: HashSet<PathBuf>,
    /// The files whose content in the folder is the index's own.
    clean: HashSet<PathBuf>,
    filtered: HashSet<PathBuf>,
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
        Self { clean: &tracked - &unclean, tracked, filtered: filters::filtered(folder) }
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
        let is_readable = ours.kind == Kind::File && !ours.is_large();
        if is_readable && index.filtered.contains(inside) {
            let own = self.folder.open(path, Kind::File)?.into_bytes()?;
            let result = write.new.as_ref().and_then(|new| self.folder.content(self.edits, path, new).ok());
            let result = result.and_then(|result| result.into_bytes().ok());
            // A filter may keep a part of a file out of git, which then calls the file clean.
            let kept = filters::restored(&repository, inside, &own).unwrap_or_default();
            if kept != own && result.is_none_or(|result| takes_back(&kept, &own, &result)) {
                return Ok(true);
            }
        }
        if index.clean.contains(inside) {
            return Ok(false);
        }
        let Some(new) = write.new.as_ref().filter(|new| new.kind == ours.kind) else { return Ok(true) };
        if matches!(&new.content, Side::Theirs(version) if version.size == 0) {
            return Ok(true);
        }
        if ours.kind != Kind::File || matches!(new.content, Side::Ours) {
            return Ok(false);
        }
        // Nothing tells an ordinary edit of a file that is too large to read.
        if ours.is_large() || matches!(&new.content, Side::Theirs(version) if version.is_large()) {
            return Ok(true);
        }
        let own = self.folder.open(path, Kind::File)?.into_bytes()?;
        let result = self.folder.content(self.edits, path, new)?.into_bytes()?;
        let own_lines = lines(&own);
        let is_tiny = own_lines.len() <= FEW_LINES && own.len() <= FEW_BYTES;
        let is_replaced = !is_tiny && own_lines.is_disjoint(&lines(&result));
        if is_replaced || !index.tracked.contains(inside) {
            return Ok(is_replaced);
        }
        goes_back_to_the_index(&repository, inside, &own, &result)
    }
}

/// Whether `result` takes back what `own` changes in the index's version of the file `inside` the working tree `top`.
fn goes_back_to_the_index(top: &Path, inside: &Path, own: &[u8], result: &[u8]) -> io::Result<bool> {
    let mut name = OsString::from(":./");
    name.push(inside);
    // A file that is in the middle of a merge has no one version in the index.
    let Ok(id) = git::line(git(top).args(["rev-parse", "--verify"]).arg(name)) else { return Ok(false) };
    let Ok(staged) = git::output(git(top).args(["cat-file", "blob", &id])) else { return Ok(false) };
    if let Some(object) = lfs::object_named_by(&staged) {
        let store = git::path(top, &["--git-dir"]).and_then(|own| lfs::Store::of(&own).ok());
        let content =
            store.and_then(|store| Source::File(File::open(store.place_of(&object)).ok()?).into_bytes().ok());
        if content.is_some_and(|content| takes_back(&content, own, result)) {
            return Ok(true);
        }
    }
    // The index has what a filter or an encoding makes of a file, and only git knows what that is.
    let new_id = filters::id_of(git(top), &[], inside, result);
    Ok(new_id.is_ok_and(|new_id| new_id == id) || takes_back(&staged, own, result))
}
