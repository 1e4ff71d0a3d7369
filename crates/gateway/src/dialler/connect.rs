//! The only calls that resolve a name or connect on a range's behalf. Clippy bans them everywhere else.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use contract::{Url, UrlHost};
use tokio::net::{TcpSocket, TcpStream};
use tokio::task::JoinSet;

use super::wires::{Listed, Wires};
use crate::upstream::DialError;

/// How long one address has before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);

/// Whether a name may lead to a private address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Private {
    /// The operator chose the place.
    Allowed,
    Refused,
}

#[expect(clippy::disallowed_methods, reason = "this is the dialler")]
pub(super) async fn connect(
    wires: Wires,
    socket: TcpSocket,
    address: SocketAddr,
) -> io::Result<(TcpStream, Listed)> {
    let listed = wires.add(&socket)?;
    let stream = socket.connect(address).await?;
    // A cut that came just before the socket connected has missed it.
    wires.check()?;
    stream.set_nodelay(true)?;
    Ok((stream, listed))
}

/// No name server is asked for `localhost`, so none can lead a host port to another machine.
#[expect(clippy::disallowed_methods, reason = "this is the dialler")]
async fn resolve(url: &Url) -> io::Result<Vec<SocketAddr>> {
    let (name, port) = (url.host.bare(), url.endpoint.port);
    if name == "localhost" {
        return Ok(vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]);
    }
    Ok(tokio::net::lookup_host((name, port)).await?.collect())
}

/// Resolves the URL's host once, and connects to just those addresses.
pub(super) async fn reach(
    wires: &Wires,
    url: &Url,
    private: Private,
) -> Result<(TcpStream, Listed), DialError> {
    let addresses = resolve(url).await.map_err(|error| DialError::Resolve(error.to_string()))?;
    let by_name = matches!(url.host, UrlHost::Name(_));
    if by_name
        && private == Private::Refused
        && addresses.iter().any(|address| policy::is_private(address.ip()))
    {
        return Err(DialError::PrivateAddress);
    }
    let mut waiting = addresses.into_iter();
    let mut attempts = JoinSet::new();
    let mut failure = io::Error::other("the name has no address");
    loop {
        if let Some(address) = waiting.next() {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() };
            let wires = wires.clone();
            attempts.spawn(async move { connect(wires, socket?, address).await });
        }
        match tokio::time::timeout(HEAD_START, attempts.join_next()).await {
            Ok(Some(Ok(Ok(connected)))) => return Ok(connected),
            Ok(Some(Ok(Err(error)))) => failure = error,
            Ok(None) => return Err(failure.into()),
            Ok(Some(Err(_))) | Err(_) => {}
        }
    }
}
