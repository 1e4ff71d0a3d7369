//! What the gateway needs from the range around it.

use std::io;
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::os::fd::OwnedFd;

use contract::Hostname;
use evidence::{Event, StopReason, Waiting};
use policy::Objection;

use crate::link::front::{Gauges, Readout};
use crate::review::Step;

/// The hub, the services, the kill switch and the operator. A host goes by its place in the list that the
/// gateway was started with.
pub trait Wiring: Send + Sync + 'static {
    /// A listener in the hub that only this host can reach.
    fn listen(&self, host: usize, address: SocketAddr) -> io::Result<TcpListener>;
    /// The same for UDP.
    fn bind_udp(&self, host: usize, address: SocketAddr) -> io::Result<UdpSocket>;
    /// An unconnected socket inside a service, and where the service listens. `None` while it starts.
    fn service_socket(&self, service: &Hostname) -> io::Result<Option<(OwnedFd, SocketAddr)>>;
    /// Hears of each of the gateway's events, before it is masked. It must not block.
    fn saw(&self, event: &Event);
    /// Hears of each new approval request. It must not block.
    fn waits(&self, waiting: Waiting);
    /// Hears of an allowed request that got no answer from its server. It must not block.
    fn failed(&self, origin: &str, cause: &str);
    /// Shows the step to the monitors, and waits for what they have against it.
    fn review(&self, _: &Step) -> Option<Objection> {
        None
    }
    /// A guard's listener on this machine, which does not block.
    fn front_listener(&self) -> io::Result<TcpListener> {
        Err(io::ErrorKind::NotFound.into())
    }
    /// A guard's health and its metrics.
    fn readout(&self, _: &Gauges) -> Option<Readout> {
        None
    }
    /// Stops the run. It must not block.
    fn stop(&self, reason: StopReason, detail: String);
}
