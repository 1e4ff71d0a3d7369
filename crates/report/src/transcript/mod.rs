//! What was said to a model and by it, in one form for every provider and harness.
//!
//! `message` reads one message, `history` holds what each call sent, and `exchanges` finds what is new in each.
//! `threads` tells the agent's own conversation from those of its sub-agents, and from its side calls.

mod exchanges;
mod history;
mod message;
#[cfg(test)]
mod tests;
mod threads;

pub(crate) use exchanges::{Exchange, Transcript};
pub(crate) use message::{Call, Message, Part, Role, ToolResult};
pub(crate) use threads::{Kind, Thread, threads};
