//! The requests that wait for a person. An approval is for one use of exactly the bytes that were shown.

mod client_timeout;
mod draft;
mod outgoing;
mod queue;

pub(crate) use draft::{parameters, step};
pub use outgoing::Proposed;
pub(crate) use queue::{Asking, First, Queue};
