//! One module for each group of commands.

pub mod bundles;
pub mod contracts;
pub mod doctor;
pub mod edits;
pub mod events;
pub mod exec;
pub mod keys;
pub mod live;
pub mod replay;
pub mod run;
