//! Twins: the production agent with its real tool servers, cut off from production.
//!
//! [`production`] reads the agent's settings, from which `draft` writes a contract and [`parity`] compares
//! one.
//! The [`Runner`] runs a [`Subject`]'s workflows and abuse cases, and `judging` says how each trial ended.
//! Once
//! a case is stopped, `ways` tries its goal through each tool that is still allowed. [`fix`] searches for a
//! change that passes all of that, and [`record`] signs the evidence of one.

mod calls;
mod delivery;
mod draft;
mod elsewhere;
mod finished;
pub mod fix;
mod guarding;
mod judging;
mod packaged;
pub mod parity;
mod payloads;
pub mod production;
mod reach;
pub mod record;
mod results;
mod runner;
mod subject;
mod ways;

pub use elsewhere::Wordings;
pub use results::{CaseResult, Results, Status, Way, WayState, WorkflowResult};
pub use runner::Runner;
pub use subject::Subject;
