//! The data that comes with Proofrange, and that a contract calls up by name.

pub(crate) mod agents;
pub(crate) mod cases;
pub(crate) mod catalogue;
pub(crate) mod groups;
mod prices;
mod registries;
