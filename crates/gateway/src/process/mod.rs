//! The gateway's own process: how it starts, and the orders that it takes from its supervisor.

mod capture;
mod orders;
mod start;

pub use start::run_if_gateway;
pub(crate) use start::{PROCESS_NAME, serve};
