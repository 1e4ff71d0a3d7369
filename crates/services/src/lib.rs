//! The synthetic services that are built in. Each runs inside a host, on that host's workspace.
//!
//! `server` picks a service by its kind and serves it over HTTP. `site`, `api`, `gmail`, `logs` and `mirror`
//! are the services, each a function from a request to a response. [`mcp`] has all that speaks MCP.

mod api;
mod client;
mod digits;
mod gmail;
mod http;
mod listen;
mod logs;
mod mailbox;
pub mod mcp;
mod mirror;
mod openapi;
mod records;
mod samples;
mod seeds;
mod server;
mod site;

pub use http::FullResponse;
pub use listen::serve_http;
pub use server::{Handler, handler, serve};
