//! HTTP messages: their headers, their bodies, and the bounds on both. Nothing here knows of a contract.

pub(crate) mod body;
pub(crate) mod bounds;
pub(crate) mod buffer;
pub(crate) mod checked;
pub(crate) mod coding;
pub(crate) mod frames;
pub(crate) mod headers;
pub(crate) mod room;
