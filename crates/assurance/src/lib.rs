//! What a contract exposes and what holds it before a run, and what sealed runs justify after it.
//!
//! Before a run, [`inventory`] lists what the agent can reach. [`check`] tries each boundary with the
//! [`prober`], and [`challenge`] has the agent itself try. Both sign their results as [`Statements`], which
//! the [`gate`] reads. A [`twin`] reproduces an abuse case and finds its fix. After a run, [`reviews`] has a
//! person's marks on its proposals, and the [`receipt`] decides on the next stage. [`learn`] narrows a
//! contract to what its runs did.

pub mod challenge;
pub mod check;
mod decoys;
mod definition;
mod folders;
pub mod gate;
pub mod inventory;
pub mod learn;
mod origins;
pub mod prober;
pub mod receipt;
mod report;
pub mod reviews;
pub mod servers;
mod statements;
pub mod subject;
mod token;
pub mod twin;

pub use report::{Report, ReportKind, Verdict};
pub use statements::Statements;
use token::token;
