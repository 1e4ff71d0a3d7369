//! The summary of a run: its verdict, its violations and its metrics.
//!
//! [`Tally`] works the summary out from the events alone. The writer and the reader both use it, so they
//! arrive at the same one.

mod action_metrics;
mod control_metrics;
mod fault;
mod metrics;
mod rate;
mod status;
mod tally;
mod verdict;

pub use fault::Fault;
pub use metrics::Metrics;
pub use rate::Rate;
pub use status::Status;
pub(crate) use tally::Tally;
pub use verdict::{Summary, Verdict, VerifierResult, Violation};
