//! `mcp`: inside a range, is a stdio MCP server that stands for one of the contract's `tools`.

use clap::Args;
use evidence::Status;

use crate::failure::Done;

#[derive(Args)]
pub struct Arguments {
    /// Its name under `tools`
    server: String,
}

pub fn run(Arguments { server }: &Arguments) -> Done {
    services::mcp::shim::serve(server)?;
    Ok(Status::Yes)
}
