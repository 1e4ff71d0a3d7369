//! The gateway's side of the hub: names and their addresses, listeners, TLS, and the record of packets.

mod dns;
mod flows;
mod listen;
mod names;
pub(crate) mod packet;
mod serve;
mod server;

pub(crate) use dns::serve_names;
pub(crate) use flows::Flows;
pub(crate) use names::Network;
pub(crate) use server::Server;
