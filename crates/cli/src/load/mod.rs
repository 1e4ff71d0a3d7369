//! Opens what a command line names: contracts, batches, bundles, change records, edits and keys.

pub mod batches;
pub mod bundles;
pub mod contracts;
pub mod edits;
mod evaluations;
pub mod keys;
pub mod records;
