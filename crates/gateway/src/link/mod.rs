//! The two sockets between the gateway's process and its supervisor.
//!
//! On the first the gateway speaks, and the supervisor takes its messages strictly in order. A question
//! that is quick gets its answer there. The second brings the supervisor's orders, and the answers that
//! take a while. A pipe acknowledges each request's event. [`messages`] is all that either side can say.

pub(crate) mod channel;
mod client;
pub(crate) mod front;
pub(crate) mod messages;
mod outbox;

pub(crate) use client::Supervisor;
