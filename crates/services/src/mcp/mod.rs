//! MCP inside a host.
//!
//! [`bridge`] serves a stdio server over HTTP, and [`shim`] is the reverse, for an agent that knows only
//! stdio. [`merged`] is a guard's stdio, outside any host. [`caller`] makes given calls in the agent's place. The built-in tool servers are here too.

pub mod bridge;
mod built_in;
pub mod caller;
mod headers;
pub mod merged;
mod process;
mod protocol;
pub mod shim;
mod sync;

pub(crate) use built_in::Tool;
