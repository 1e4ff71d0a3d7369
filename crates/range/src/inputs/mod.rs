//! What is read before a run, or taken from an earlier one.

pub(crate) mod containers;
pub(crate) mod declared;
pub mod fingerprint;
pub(crate) mod masked_contract;
pub(crate) mod pack;
pub mod replay;
pub(crate) mod vault;
pub(crate) mod warnings;
