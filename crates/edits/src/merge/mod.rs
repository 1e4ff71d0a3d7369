//! Merges one path of a run's edits into a folder, and writes the result without following a link.
//!
//! `apply`, its undo, and a run that goes on from another all use this one merge.

mod folder;
mod lines;
mod taking_back;
mod three_way;

pub(crate) use folder::{Folder, Modes, New, Side, Staged, Write};
pub(crate) use lines::merge_lines;
pub(crate) use taking_back::{lines, takes_back, undoes};
pub(crate) use three_way::{AppliedPaths, Conflict, Merge, Merged};
