//! What the policy is asked: an action, and what the run has spent before it.

mod approval;
mod kind;
mod objection;
mod request;
mod spent;
mod tool_ask;

pub use approval::ApprovalAnswer;
pub use kind::Action;
pub use objection::Objection;
pub use request::{Found, ModelCall, Request, Retry, Struck};
pub use spent::{Spent, Used};
pub use tool_ask::ToolAsk;
