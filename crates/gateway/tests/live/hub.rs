//! Starts a gateway whose hub is loopback, and plays its one host.

#![expect(clippy::disallowed_methods, reason = "it plays a host, and connects to the gateway on loopback")]

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use contract::{Contract, Hostname};
use evidence::{Event, Log, Ruling, StopReason, Waiting};
use hickory_proto::op::{Message, Query};
use hickory_proto::rr::RecordType;
use proofrange_gateway::{Authority, Child, Gateway, Holdings, Inspector, Switch, Vault, Wiring};
use serde_json::Value;

const ANY_PORT: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 0);
/// A test that waits this long has hung.
pub const HUNG: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Hub {
    listeners: Mutex<HashMap<SocketAddr, SocketAddr>>,
    name_server: OnceLock<SocketAddr>,
    refusals: Mutex<Vec<Ruling>>,
    stops: Mutex<Vec<StopReason>>,
}

impl Wiring for Hub {
    fn listen(&self, _: usize, address: SocketAddr) -> io::Result<TcpListener> {
        let listener = TcpListener::bind(ANY_PORT)?;
        listener.set_nonblocking(true)?;
        self.listeners.lock().unwrap().insert(address, listener.local_addr()?);
        Ok(listener)
    }

    fn bind_udp(&self, _: usize, _: SocketAddr) -> io::Result<UdpSocket> {
        let socket = UdpSocket::bind(ANY_PORT)?;
        socket.set_nonblocking(true)?;
        _ = self.name_server.set(socket.local_addr()?);
        Ok(socket)
    }

    fn saw(&self, event: &Event) {
        if let Event::HttpRequest { ruling, .. } = event
            && (ruling.violation || ruling.decision != evidence::Decision::Allow)
        {
            self.refusals.lock().unwrap().push(ruling.clone());
        }
    }

    fn service_socket(&self, _: &Hostname) -> io::Result<Option<(OwnedFd, SocketAddr)>> {
        Err(io::Error::other("no service runs here"))
    }

    fn stop(&self, reason: StopReason, _: String) {
        self.stops.lock().unwrap().push(reason);
    }

    fn failed(&self, _: &str, _: &str) {}
    fn waits(&self, _: Waiting) {}
}

pub struct Live {
    gateway: Gateway,
    hub: Arc<Hub>,
    evidence: tempfile::TempDir,
}

impl Live {
    /// All that leaves goes to `outside`, in the clear.
    pub fn start(
        contract: &Contract,
        vault: Vault,
        evidence: tempfile::TempDir,
        outside: SocketAddr,
    ) -> Self {
        let log = Log::create(evidence.path(), &contract.source, Event::RunEnd {}).unwrap();
        let (vault, hub) = (Arc::new(vault), Arc::new(Hub::default()));
        let holdings = Holdings {
            child: Child::on_a_thread().unwrap(),
            hosts: vec!["agent".to_owned()],
            hub_address: Ipv4Addr::LOCALHOST,
            tap: None,
            authority: Authority::new(false).unwrap(),
            inspector: Arc::new(Inspector::new(&contract.rulebook(), vault.placeholders())),
            vault,
            recording: None,
            decoy: Some(outside),
        };
        let gateway = Gateway::start(contract, holdings, log, hub.clone()).unwrap();
        Self { gateway, hub, evidence }
    }

    /// Looks the name up, and connects. `None` if nothing listens there.
    pub fn connect(&self, name: &str, port: u16) -> Option<TcpStream> {
        let (mut query, mut reply, resolver) =
            (Message::query(), [0; 512], UdpSocket::bind(ANY_PORT).unwrap());
        query.add_query(Query::query(name.parse().unwrap(), RecordType::A));
        resolver.set_read_timeout(Some(HUNG)).unwrap();
        resolver.send_to(&query.to_vec().unwrap(), self.hub.name_server.get().unwrap()).unwrap();
        let length = resolver.recv(&mut reply).unwrap();
        let address = Message::from_vec(&reply[..length]).unwrap().answers[0].data.ip_addr().unwrap();
        let listener = *self.hub.listeners.lock().unwrap().get(&(address, port).into())?;
        let client = TcpStream::connect(listener).unwrap();
        client.set_read_timeout(Some(HUNG)).unwrap();
        Some(client)
    }

    /// The ruling on the first request since the last call that was not simply allowed.
    pub fn take_refusal(&self) -> Option<Ruling> {
        self.hub.refusals.lock().unwrap().drain(..).next()
    }

    pub fn stops(&self) -> Vec<StopReason> {
        self.hub.stops.lock().unwrap().clone()
    }

    pub fn switch(&self) -> Switch {
        self.gateway.switch()
    }

    /// Gives the events. Call it once every client has closed.
    pub fn close(mut self) -> Vec<Value> {
        self.gateway.settle(0..1);
        self.gateway.close();
        let text = std::fs::read_to_string(self.evidence.path().join("events.jsonl")).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
