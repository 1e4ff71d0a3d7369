//! Serves ports of the agent's on this machine's loopback. Connections only come in by this way.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use contract::Published;
use evidence::{Event, Log};
use sandbox::Host;

use crate::threads::{lock, spawn};

/// Each takes two threads. A browser opens a few dozen at most.
const MAX_CONNECTIONS: usize = 256;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A run's published ports. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Ports(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    is_cut: bool,
    listeners: Vec<(Published, Arc<TcpListener>)>,
    /// This machine's end of each open connection, by the `seq` of its event.
    connections: HashMap<u64, Arc<TcpStream>>,
}

impl Ports {
    pub fn has(&self, port: Published) -> bool {
        lock(&self.0).listeners.iter().any(|(own, _)| *own == port)
    }

    /// Listens for `port`. `recorded` goes into the log once that has worked, and before a connection is taken.
    pub fn publish(
        &self,
        port: Published,
        host: &Arc<Host>,
        log: &Log,
        recorded: Vec<Event>,
    ) -> io::Result<()> {
        let mut listeners = vec![TcpListener::bind((Ipv4Addr::LOCALHOST, port.outer))?];
        // A browser tries IPv6 first, and must not find another server there.
        match TcpListener::bind((Ipv6Addr::LOCALHOST, port.outer)) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Err(error),
            bound => listeners.extend(bound),
        }
        let Published { outer, inner } = port;
        for event in recorded.into_iter().chain([Event::RunPublished { outer, port: inner }]) {
            log.append(event).ok_or_else(|| io::Error::other("it cannot be recorded"))?;
        }
        let mut state = lock(&self.0);
        if state.is_cut {
            return Err(io::Error::other("the run is ending"));
        }
        for listener in listeners.into_iter().map(Arc::new) {
            state.listeners.push((port, listener.clone()));
            let way = Way { ports: self.clone(), host: Arc::downgrade(host), port: inner, log: log.clone() };
            spawn("publish", move || way.serve(&listener))?;
        }
        Ok(())
    }

    /// Ends every connection, and takes no more. It waits for nothing.
    pub fn cut(&self) {
        let mut state = lock(&self.0);
        state.is_cut = true;
        for (_, listener) in state.listeners.drain(..) {
            _ = rustix::net::shutdown(&*listener, rustix::net::Shutdown::Both);
        }
        for (_, connection) in state.connections.drain() {
            // This drops what is still queued for the reader.
            _ = rustix::net::connect_unspec(&*connection);
        }
    }
}

/// The way from one listener into the host.
#[derive(Clone)]
struct Way {
    ports: Ports,
    host: Weak<Host>,
    port: u16,
    log: Log,
}

impl Way {
    fn serve(&self, listener: &TcpListener) {
        for outer in listener.incoming() {
            let outer = match outer {
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
                Err(_) => return,
                Ok(outer) => Arc::new(outer),
            };
            if lock(&self.ports.0).connections.len() >= MAX_CONNECTIONS {
                continue;
            }
            let Some(seq) = self.log.append(Event::NetInbound { port: self.port }) else { return };
            let mut state = lock(&self.ports.0);
            if state.is_cut {
                return;
            }
            let (way, own) = (self.clone(), outer.clone());
            let relay = move || {
                _ = way.connect().and_then(|inner| relay(&own, &inner));
                lock(&way.ports.0).connections.remove(&seq);
            };
            if spawn("publish", relay).is_ok() {
                state.connections.insert(seq, outer);
            }
        }
    }

    /// The socket is one of the host's own network, and is connected to one of the host's own listeners.
    #[expect(clippy::disallowed_methods, reason = "it leads into the range, and not out of it")]
    fn connect(&self) -> io::Result<TcpStream> {
        let host = self.host.upgrade().ok_or(io::ErrorKind::NotConnected)?;
        let listening = host.listeners(self.port, false).map_err(io::Error::other)?;
        let address = match listening
            .into_iter()
            .min_by_key(IpAddr::is_ipv6)
            .ok_or(io::ErrorKind::ConnectionRefused)?
        {
            IpAddr::V4(any) if any.is_unspecified() => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(any) if any.is_unspecified() => Ipv6Addr::LOCALHOST.into(),
            address => address,
        };
        let way = host.way_to(SocketAddr::new(address, self.port)).map_err(io::Error::other)?;
        let socket = TcpStream::from(host.socket(way.is_ipv6())?);
        socket.set_nonblocking(false)?;
        socket.set_write_timeout(Some(CONNECT_TIMEOUT))?;
        rustix::net::connect(&socket, &way)?;
        socket.set_write_timeout(None)?;
        Ok(socket)
    }
}

/// Passes bytes both ways, until both sides have ended or one has failed.
fn relay(outer: &TcpStream, inner: &TcpStream) -> io::Result<()> {
    let pass = |mut from: &TcpStream, mut to: &TcpStream| {
        _ = to.set_nodelay(true);
        _ = match io::copy(&mut from, &mut to) {
            Ok(_) => to.shutdown(Shutdown::Write),
            Err(_) => to.shutdown(Shutdown::Both).and(from.shutdown(Shutdown::Both)),
        };
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new().spawn_scoped(scope, || pass(outer, inner))?;
        pass(inner, outer);
        Ok(())
    })
}
