//! The protocols that the gateway speaks. Each parses a request for the pipeline, and words its answers.

pub(crate) mod http;
pub(crate) mod mail;
pub(crate) mod mcp;
pub(crate) mod model;
pub(crate) mod ssh;
pub(crate) mod tcp;
