//! The data that comes with Proofrange, and that a contract calls up by name.

pub(crate) mod agents;
pub(crate) mod cases;
pub(crate) mod catalogue;
mod prices;
