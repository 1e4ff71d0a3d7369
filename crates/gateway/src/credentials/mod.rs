//! Real secrets: they are swapped in for placeholders on the way out, and masked on the way back.

pub(crate) mod accounts;
pub(crate) mod aws;
pub(crate) mod links;
pub(crate) mod mask;
pub(crate) mod oauth;
mod packed;
pub(crate) mod scrub;
pub(crate) mod shape;
pub(crate) mod ssh;
pub(crate) mod swap;
pub(crate) mod vault;
