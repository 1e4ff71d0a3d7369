//! What an `apply` or an undo did, path by path.

use std::io;
use std::path::{Path, PathBuf};

use evidence::Change;

use crate::merge::Write;

/// The result of an `apply` or an undo.
#[derive(Default)]
pub struct Report {
    /// The paths that were written or removed.
    pub written: Vec<(PathBuf, Change)>,
    /// The paths that were left out for another reason than a conflict, each with that reason.
    pub skipped: Vec<(PathBuf, String)>,
    /// The paths that both sides changed, each with how.
    pub conflicts: Vec<(PathBuf, String)>,
    /// How many edits were passed over because git ignores them.
    pub ignored: usize,
    /// How many edits the folder had already.
    pub already_there: usize,
    /// The branches and tags that hold the agent's commits, each with the folder of its repository.
    pub branches: Vec<(PathBuf, String)>,
    /// Whether `--commits` would have any to merge.
    pub has_commits_to_merge: bool,
    /// The repositories whose checked-out branch was moved.
    pub moved: Vec<PathBuf>,
}

impl Report {
    /// Whether all that was asked for has been applied.
    pub fn is_complete(&self) -> bool {
        self.skipped.is_empty() && self.conflicts.is_empty()
    }

    pub(crate) fn skip(&mut self, path: &Path, why: impl ToString) {
        self.skipped.push((path.to_owned(), why.to_string()));
    }

    /// Notes how a write went. Returns true if it was made.
    pub(crate) fn note(&mut self, write: &Write<'_>, result: io::Result<()>) -> bool {
        let path = write.edit.path.clone();
        match &result {
            Ok(()) => self.written.push((path, write.change())),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                self.conflicts.push((path, error.to_string()))
            }
            Err(error) => self.skip(&path, format!("it cannot be written: {error}")),
        }
        result.is_ok()
    }

    pub(crate) fn sorted(mut self) -> Self {
        self.written.sort_by(|one, other| one.0.cmp(&other.0));
        self.skipped.sort();
        self.conflicts.sort();
        self
    }
}
