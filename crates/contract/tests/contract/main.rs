//! The contract's fast tests. Their expected values come from the pages under `docs/`.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic, reason = "tests")]

mod batches;
mod boundary;
mod compose;
mod hosts;
mod loading;
mod mirrors;
mod mistakes;
mod models;
mod project;
mod rules;
mod tools;
mod twins;
