//! MCP. Messages are judged as raw JSON-RPC, so that what the gateway does not know survives it.

mod awaited;
mod listing;
mod lists;
mod memory;
mod message;
mod parse;
mod replies;
mod request;

pub(crate) use memory::Memory;
pub(crate) use parse::{parse, read_message};
pub(crate) use request::Tools;
