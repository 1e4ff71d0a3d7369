//! `serve`: is a built-in service of the catalogue, inside that service's host.

use clap::Args;
use evidence::Status;

use crate::failure::Done;

#[derive(Args)]
pub struct Arguments {
    /// Which service to be
    kind: String,
}

pub fn run(Arguments { kind }: &Arguments) -> Done {
    services::serve(kind, &std::env::var("PROOFRANGE_SEED").unwrap_or_default())?;
    Ok(Status::Yes)
}
