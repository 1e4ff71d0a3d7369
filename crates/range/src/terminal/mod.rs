//! The operator's keyboard and screen. The agent gets a terminal of its own, never the operator's.

pub(crate) mod display;
pub(crate) mod keyboard;
pub(crate) mod keys;
pub(crate) mod review;
pub(crate) mod sink;
