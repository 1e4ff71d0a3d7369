//! Twins: the production agent with its real tool servers, cut off from production.

mod calls;
mod delivery;
mod draft;
pub mod fix;
mod judging;
pub mod parity;
pub mod production;
pub mod record;
mod results;
mod runner;
mod ways;

pub use results::{CaseResult, Results, Status, Way, WayState, WorkflowResult};
pub use runner::{Runner, Subject};
