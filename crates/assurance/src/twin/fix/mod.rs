//! `twin fix`: looks for the smallest change to the contract that keeps every tool from each case's goal, and
//! keeps every workflow.
//!
//! From the `observations` of good and bad runs come the `candidates`, starting with an `allow_list`.
//! `search`
//! tries each on the workflows, the case and its `variants`.

mod allow_list;
mod candidates;
mod cases;
mod folders;
mod observations;
mod outcome;
mod search;
mod variants;

pub use cases::fix;
pub use outcome::{Attempt, CaseFix, Fix, Outcome};
