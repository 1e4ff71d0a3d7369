//! SMTP and IMAP. The gateway is the client's server, and makes a request of each message and each command.
//!
//! It logs in to the real server by itself, and only once a request has its permit. So the client's own login
//! always seems to work, and a wrong password shows at the first request.

mod imap;
mod imap_commands;
mod imap_server;
mod lines;
mod login;
mod request;
mod smtp;
mod smtp_server;

use std::io;
use std::sync::Arc;

use contract::Scheme;
use rustls::ServerConfig;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use crate::authority::Issuer;
use crate::pipeline::Connection;
use lines::Client;
pub use request::OTHER_MAILBOX;

pub(crate) async fn serve(connection: Arc<Connection>, stream: TcpStream, issuer: &Issuer) -> io::Result<()> {
    let mut config =
        ServerConfig::clone(&*issuer.config_for(&connection.place.host()).map_err(io::Error::other)?);
    config.alpn_protocols.clear();
    let mut client = Client::new(Box::new(stream), TlsAcceptor::from(Arc::new(config)));
    if connection.scheme.starts_with_tls() {
        client.start_tls().await?;
    }
    let served = match connection.scheme.in_the_clear() {
        Scheme::Smtp => smtp::serve(&connection, client).await,
        _ => imap::serve(&connection, client).await,
    };
    // Many clients leave without a goodbye.
    served.or_else(|error| if error.kind() == io::ErrorKind::UnexpectedEof { Ok(()) } else { Err(error) })
}
