//! The one dialler. Nothing else connects on a range's behalf, and it needs a [`Permit`].
//!
//! It runs in the supervisor, and keeps a copy of each socket that it hands out. So a stop does not depend
//! on the gateway's process.

pub(crate) mod certificates;
mod connect;
mod proxy;
mod wires;

use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use connect::{Private, connect, reach};
use contract::{Hostname, Scheme, Upstream, Url};
use policy::{Permit, Route};
use proxy::Proxies;
use tokio::net::{TcpSocket, TcpStream};
use wires::{Listed, Wires};

use crate::upstream::{Dial, DialError, Line, Trust, Way};

const WHILE_STARTING: Duration = Duration::from_millis(20);

/// Gives an unconnected socket inside a service and where the service listens, or `None` while it starts.
pub(crate) type Services = Box<dyn Fn(&Hostname) -> io::Result<Option<(OwnedFd, SocketAddr)>> + Send + Sync>;

pub(crate) struct Dialler {
    proxies: Proxies,
    /// To services and to the model.
    inner: Wires,
    /// To all else. A write could be under way on any of them.
    outer: Wires,
    has_no_writes: AtomicBool,
    services: Option<Services>,
    /// In a check, whatever would leave goes here in the clear.
    decoy: Option<SocketAddr>,
}

impl Dialler {
    pub fn new(services: Option<Services>, decoy: Option<SocketAddr>) -> Self {
        let (inner, outer, has_no_writes) = Default::default();
        let proxies = Proxies::new(Trust::new(Default::default(), certificates::of_the_system));
        Self { proxies, inner, outer, has_no_writes, services, decoy }
    }

    /// Once this returns no byte leaves, not even one that was queued.
    pub fn cut(&self) {
        self.outer.cut();
        self.inner.cut();
    }

    /// Ends every write that is under way, and dials for no more. Reads can connect again.
    pub fn end_writes(&self) {
        self.has_no_writes.store(true, Ordering::SeqCst);
        self.outer.reset();
    }

    async fn line_for(&self, permit: &Permit) -> Result<Line, DialError> {
        let upstream = match permit.route() {
            Route::Service(name) => return self.service(name).await,
            Route::Upstream(upstream) => Some(upstream),
            Route::Direct => None,
            Route::Script | Route::Recording | Route::Token(_) | Route::Fixed(_) => {
                return Err(io::Error::other("it has no server").into());
            }
        };
        let wires = if permit.is_to_a_model() { &self.inner } else { &self.outer };
        let line = match self.decoy {
            Some(decoy) => line(connect(wires.clone(), TcpSocket::new_v4()?, decoy).await?, Way::Decoy)?,
            None => self.outside(wires, permit.url(), upstream).await?,
        };
        // A later drop to shadow finds this socket on the list, and resets it.
        if permit.is_write() && self.has_no_writes.load(Ordering::SeqCst) {
            return Err(DialError::Shadowed);
        }
        Ok(line)
    }

    async fn outside(
        &self,
        wires: &Wires,
        url: &Url,
        upstream: Option<&Upstream>,
    ) -> Result<Line, DialError> {
        let reached = match upstream {
            Some(Upstream { url: place, .. }) if !can_carry(place.endpoint.scheme, url.endpoint.scheme) => {
                return Err(io::Error::other(format!("its upstream is for {}", place.endpoint.scheme)).into());
            }
            Some(upstream) => reach(wires, &upstream.url, Private::Allowed).await?,
            None if let Some(proxy) = self.proxies.for_url(url) => {
                return self.proxies.dial(wires, &proxy, url).await;
            }
            None => reach(wires, url, Private::Refused).await?,
        };
        line(reached, Way::Server)
    }

    /// Services start side by side, so one that calls another may have to wait for it.
    async fn service(&self, name: &Hostname) -> Result<Line, DialError> {
        let services = self.services.as_ref().ok_or_else(|| io::Error::other("no service is in reach"))?;
        loop {
            if let Some((socket, address)) = services(name)? {
                let socket = TcpSocket::from_std_stream(socket.into());
                return line(connect(self.inner.clone(), socket, address).await?, Way::Server);
            }
            tokio::time::sleep(WHILE_STARTING).await;
        }
    }
}

impl Dial for Dialler {
    fn dial<'a>(
        &'a self,
        permit: &'a Permit,
    ) -> Pin<Box<dyn Future<Output = Result<Line, DialError>> + Send + 'a>> {
        Box::pin(self.line_for(permit))
    }
}

/// Whether an upstream is for this protocol. One for raw TCP takes all but HTTP.
fn can_carry(upstream: Scheme, asked: Scheme) -> bool {
    upstream.in_the_clear() == asked.in_the_clear() || (upstream == Scheme::Tcp && !asked.is_web())
}

fn line((stream, listed): (TcpStream, Listed), way: Way) -> Result<Line, DialError> {
    Ok(Line { socket: stream.into_std()?.into(), way, lease: Box::new(listed) })
}
