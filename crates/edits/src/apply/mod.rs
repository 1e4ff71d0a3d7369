//! Merges a run's edits and commits into the user's folder, and takes that back.
//!
//! Start at `steps.rs`. Nothing is written until every question has its answer, and the journal holds what
//! an undo needs before the first file is replaced.

mod branch_move;
mod fetch_commits;
mod filters;
mod journal;
mod meeting;
mod merge_commits;
mod plan;
mod questions;
mod renames;
mod report;
mod request;
mod review;
mod steps;
mod swept_in;
mod towards;
mod uncommitted;
mod undo;

pub use journal::Journal;
pub(crate) use meeting::Met;
pub use report::Report;
pub use request::{OnConflict, Question, Request};
pub use review::{Commits, Waiting};
pub use steps::apply;
pub(crate) use steps::apply_held;
pub use undo::undo;
