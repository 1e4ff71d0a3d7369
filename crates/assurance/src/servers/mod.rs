//! The MCP servers that an agent CLI's settings name.

pub(crate) mod entry;
mod own;

pub use own::{Given, OwnServers};
