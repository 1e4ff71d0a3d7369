//! What the operator can ask of a live run, and is told by it.

pub(crate) mod exec;
pub(crate) mod notifications;
pub(crate) mod orders;
pub(crate) mod signals;
pub(crate) mod sync;
pub(crate) mod widening;
