//! What every step of a run works with.

pub(crate) mod context;
pub(crate) mod hooks;
pub(crate) mod limits;
pub(crate) mod originals;
pub(crate) mod spec;
