//! The agent's changes to its workspace: how they are found and kept, and how they are applied.
//!
//! A run's [`Work`] remembers how the workspace began. Comparing that with its end gives the [`Edits`],
//! which are recorded in the bundle. What the bundle cannot hold stays in the work's folder. [`apply()`]
//! merges edits into the user's folder and writes a [`Journal`] entry, which [`undo`] takes back.
//!
//! The agent chose every path and every byte of an edit, so all of them are hostile input.
//!
//! Each module uses only those before it in this list: `git`, `risk`, `refs`, `lfs`, `changes`, `merge`,
//! `apply` and `keep`.

mod apply;
mod changes;
pub mod git;
mod keep;
pub mod lfs;
mod merge;
pub mod refs;
mod risk;
#[cfg(test)]
mod tests;

pub use apply::{Commits, Journal, OnConflict, Question, Report, Request, Waiting, apply, undo};
pub use changes::{About, Aside, Edit, Edits, Kind, STASH_SUFFIX, Version};
pub use keep::{COPY, Door, MANIFEST, Resumed, Room, Sender, Synced, UNTOUCHED, Work, boot_id};
pub use risk::STAND_IN;
