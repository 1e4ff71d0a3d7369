//! The synthetic services that are built in. Each runs inside a host, on that host's workspace.
//!
//! `server` picks a service by its kind and serves it over HTTP. `site`, `api`, `feed`, `gmail`, `logs`,
//! `mirror`, `recorded` and `sheets` are the services, each a function from a request to a response. [`mcp`] has all that speaks MCP.

mod api;
mod client;
mod digits;
mod feed;
mod gmail;
mod http;
mod listen;
mod logs;
mod mailbox;
pub mod mcp;
mod mirror;
mod openapi;
mod recorded;
mod records;
mod samples;
mod seeds;
mod server;
mod shapes;
mod sheets;
mod site;

pub use client::{told_in_full, with_causes};
pub use http::FullResponse;
pub use listen::serve_http;
pub use server::{Handler, handler, serve};
