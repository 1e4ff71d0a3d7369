//! What the user asks of `apply`, and what `apply` asks of the user.

use std::path::{Path, PathBuf};

use crate::changes::{Edit, Edits};

/// What to apply, and where.
pub struct Request<'a> {
    /// The folder to write in. Its path must hold no link.
    pub folder: &'a Path,
    /// The files and folders to apply, without any commits. If it is empty, everything is applied.
    pub paths: &'a [PathBuf],
    /// Whether changes that were applied before, and taken back, come again.
    pub again: bool,
    /// Whether the agent's commits are merged into the branch that is checked out.
    pub commits: bool,
    /// Nothing is written, and the report says what would be.
    pub dry_run: bool,
    pub on_conflict: OnConflict,
}

/// How a conflict is settled.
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
    File { edits: &'a Edits, edit: &'a Edit, why: &'static str },
    /// These files hold something that git cannot restore, and would lose it.
    Destroys(Vec<&'a Path>),
}
