//! What the operator can ask of a live run, and is told by it.

pub(crate) mod exec;
mod known_secrets;
pub(crate) mod notifications;
pub(crate) mod orders;
pub(crate) mod signals;
mod snapshots;
pub(crate) mod sync;
pub(crate) mod widening;

/// Why a run takes no order that would widen it.
const CLOSED: &str = "its agent is not running, or it is a part of a trial, a batch or a replay";
