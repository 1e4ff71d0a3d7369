//! Speaks TLS and HTTP to a server, over a connection that the dialler has made.

mod connector;
mod line;
mod pool;
mod trust;

pub(crate) use connector::{Connected, Connector, Speech};
pub(crate) use line::{Dial, DialError, Line, Stream, Way};
pub(crate) use pool::{AsLocalhost, Pool, SendError};
pub(crate) use trust::{Certificates, Offer, Trust};
