//! Merges a run's edits into the user's folder.

mod plan;
mod questions;
mod renames;
mod uncommitted;

use std::io;
use std::path::{Path, PathBuf};

use evidence::Change;

use crate::folder::{Folder, Write};
use crate::{Edit, Edits, Journal};
use plan::Plan;

pub struct Request<'a> {
    /// With no link in it.
    pub folder: &'a Path,
    /// Only these files and folders, and no commits. With none, everything.
    pub paths: &'a [PathBuf],
    /// Whether changes that were applied before, and taken back, come again.
    pub again: bool,
    /// Whether the agent's commits are merged into the branch that is checked out.
    pub commits: bool,
    pub on_conflict: OnConflict,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnConflict {
    /// The user's file stays, and the conflict is reported.
    Leave,
    /// Both sides are written, between git's markers.
    Mark,
    /// The agent's version replaces the user's.
    Agent,
    /// The user's file stays, and counts as settled.
    Mine,
}

/// What only a person can agree to.
pub enum Question<'a> {
    /// The files were not made for what is checked out. The sentence says why.
    Branch(&'a str),
    /// This machine would run the file, or there is another reason to read it first.
    File { edit: &'a Edit, why: &'static str },
    /// These files hold something that git cannot restore, and would lose it.
    Destroys(Vec<&'a Path>),
}

#[derive(Default)]
pub struct Report {
    pub written: Vec<(PathBuf, Change)>,
    /// What did not come home, for another reason than a conflict.
    pub skipped: Vec<(PathBuf, String)>,
    pub conflicts: Vec<(PathBuf, String)>,
    pub ignored: usize,
    pub already_there: usize,
    /// The branches and tags that hold the agent's commits, each with the folder of its repository.
    pub branches: Vec<(PathBuf, String)>,
    /// Whether `--commits` would have any to merge.
    pub has_commits_to_merge: bool,
    /// The repositories whose checked-out branch was moved.
    pub moved: Vec<PathBuf>,
}

impl Report {
    /// Whether all that was asked for has come home.
    pub fn is_complete(&self) -> bool {
        self.skipped.is_empty() && self.conflicts.is_empty()
    }

    pub(crate) fn skip(&mut self, path: &Path, why: impl ToString) {
        self.skipped.push((path.to_owned(), why.to_string()));
    }

    /// Notes how a write went. True if it was made.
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

/// Applies `edits`, and records that in the folder's journal, which lies in `journals`. An error means
/// that no file was written, or that the journal could not be brought up to date.
pub fn apply(
    edits: &Edits,
    journals: &Path,
    request: &Request<'_>,
    agrees: &mut dyn FnMut(Question<'_>) -> io::Result<bool>,
) -> io::Result<Report> {
    let (folder, journal) = (Folder::lock(request.folder)?, Journal::of(journals, request.folder));
    let past = journal.past()?;
    let mut plan = Plan::new(edits, request, &folder, &past);
    plan.follow_renames()?;
    if request.paths.is_empty() {
        // A new branch costs nothing and lets git merge, so commits come whatever becomes of the files.
        edits.bring_commits(&folder, &mut plan.report);
    }
    plan.ask_about_branches(agrees)?;
    plan.ask_about_files(agrees)?;
    plan.carry_out(&journal)
}
