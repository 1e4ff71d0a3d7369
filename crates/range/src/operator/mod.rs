//! What the operator can ask of a live run, and is told by it.

pub(crate) mod exec;
mod known_secrets;
pub(crate) mod notifications;
pub(crate) mod orders;
pub(crate) mod signals;
pub(crate) mod sync;
pub(crate) mod widening;
