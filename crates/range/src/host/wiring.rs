//! Joins the gateway to the hub, the services, the kill switch and the operator.

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::os::fd::OwnedFd;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use contract::{HostPort, Hostname};
use evidence::{Decision, Event, Log, StopReason, Waiting};
use sandbox::{Host, Hub, Link};

use super::metrics::Metrics;
use super::monitors::Monitors;
use crate::mode::guard::{Guard, segment};
use crate::notice::{Blocked, Notice};
use crate::run::context::Run;
use crate::switch::KillSwitch;
use crate::terminal::display::Display;
use crate::threads::lock;

/// How many different blocked or failed actions the operator is told of as they happen.
const MAX_TOLD: usize = 40;
const BACKLOG: i32 = 4096;

pub(crate) struct Wiring {
    /// Weak, since the range must end when its run does, whatever the gateway still holds.
    hub: Weak<Hub>,
    switch: KillSwitch,
    /// The services that are ready, and where each listens.
    services: Mutex<HashMap<Hostname, (Weak<Host>, SocketAddr)>>,
    /// The agent's host once it stands, and the ports that the gateway may serve on its loopback.
    agent: OnceLock<(Weak<Host>, Vec<u16>)>,
    /// Each host's socket of the name server.
    resolvers: Mutex<Vec<UdpSocket>>,
    notices: Sender<Notice>,
    told: Mutex<HashSet<String>>,
    pub display: Display,
    pub monitors: Arc<Monitors>,
    guard: Option<Arc<Guard>>,
    pub metrics: Metrics,
}

impl Wiring {
    pub fn new(run: &Run<'_>, hub: &Arc<Hub>) -> Self {
        Self {
            hub: Arc::downgrade(hub),
            switch: run.switch.clone(),
            services: Mutex::default(),
            agent: OnceLock::new(),
            resolvers: Mutex::default(),
            notices: run.spec.notices.clone(),
            told: Mutex::default(),
            display: Display::default(),
            monitors: Monitors::new(run).into(),
            guard: run.spec.mode.guard().cloned(),
            metrics: match run.spec.mode.guard() {
                Some(_) => Metrics::of(run.log, &run.spec.id, segment(1, run.contract)),
                None => Metrics::default(),
            },
        }
    }

    /// The operator is told again of what they have been told of.
    pub fn tell_anew(&self) {
        lock(&self.told).clear();
    }

    pub fn service_is_ready(&self, name: &Hostname, host: &Arc<Host>, address: SocketAddr) {
        lock(&self.services).insert(name.clone(), (Arc::downgrade(host), address));
    }

    pub fn agent_is_ready(&self, host: &Arc<Host>, host_ports: &[HostPort]) {
        self.agent.get_or_init(|| (Arc::downgrade(host), host_ports.iter().map(|own| own.port).collect()));
    }

    fn listen_in_the_agents_host(&self, address: SocketAddr) -> io::Result<TcpListener> {
        let agent = self.agent.get().filter(|(_, ports)| ports.contains(&address.port()));
        let socket =
            agent.and_then(|(host, _)| host.upgrade()).ok_or_else(gone)?.socket(address.is_ipv6())?;
        rustix::net::bind(&socket, &address)?;
        rustix::net::listen(&socket, BACKLOG)?;
        Ok(socket.into())
    }

    /// Call it once every host is dead. A look-up that the kernel dropped got no answer, and is not on record.
    pub fn record_lost_lookups(&self, log: &Log) {
        let lost: u64 = lock(&self.resolvers)
            .drain(..)
            .map(|socket| sandbox::dropped_packets(socket).map_or(0, u64::from))
            .sum();
        if lost > 0 {
            log.append(Event::RunGap {
                detail: format!("{lost} look-ups came faster than they could be recorded"),
            });
        }
    }

    /// Tells of each `subject` once.
    fn tell(&self, subject: String, notice: Notice) {
        let mut told = lock(&self.told);
        if told.len() <= MAX_TOLD && told.insert(subject) {
            _ = self.notices.send(if told.len() > MAX_TOLD {
                Notice::TooMany(self.display.screen())
            } else {
                notice
            });
        }
    }

    fn hub_link(&self, host: usize) -> io::Result<(Arc<Hub>, Link)> {
        Ok((self.hub.upgrade().ok_or_else(gone)?, Link(u8::try_from(host).map_err(io::Error::other)?)))
    }
}

fn gone() -> io::Error {
    io::Error::other("the range has ended")
}

impl gateway::Wiring for Wiring {
    fn listen(&self, host: usize, address: SocketAddr) -> io::Result<TcpListener> {
        if host == 0 && address.ip().is_loopback() {
            return self.listen_in_the_agents_host(address);
        }
        self.hub_link(host).and_then(|(hub, link)| hub.listen(link, address))
    }

    fn bind_udp(&self, host: usize, address: SocketAddr) -> io::Result<UdpSocket> {
        let socket = self.hub_link(host).and_then(|(hub, link)| hub.bind_udp(link, address))?;
        lock(&self.resolvers).push(socket.try_clone()?);
        Ok(socket)
    }

    fn service_socket(&self, service: &Hostname) -> io::Result<Option<(OwnedFd, SocketAddr)>> {
        let Some((host, address)) = lock(&self.services).get(service).cloned() else { return Ok(None) };
        Ok(Some((host.upgrade().ok_or_else(gone)?.socket(address.is_ipv6())?, address)))
    }

    fn waits(&self, waiting: Waiting) {
        _ = self.notices.send(Notice::Waits(waiting.into(), self.display.screen()));
    }

    fn saw(&self, event: &Event) {
        let is_told = |ruling: &evidence::Ruling| ruling.violation || ruling.decision == Decision::Propose;
        let Some((host, action, ruling)) = event.decided().filter(|(.., ruling)| is_told(ruling)) else {
            return;
        };
        let blocked = Blocked { host: host.to_owned(), action, ruling: ruling.clone() };
        self.tell(
            format!("{host} {} {}", blocked.action, ruling.reason),
            Notice::Blocked(blocked, self.display.screen()),
        );
    }

    fn failed(&self, origin: &str, cause: &str) {
        if self.switch.reason().is_none() {
            let text = format!("a request to {origin} failed: {cause}");
            self.tell(text.clone(), Notice::Trouble(text, self.display.screen()));
        }
    }

    fn review(&self, step: &gateway::Step) -> Option<policy::Objection> {
        self.monitors.review(step)
    }

    fn front_listener(&self) -> io::Result<TcpListener> {
        let listener = self.guard.as_ref().and_then(|guard| lock(&guard.listener).take()).ok_or_else(gone)?;
        rustix::net::listen(&listener, BACKLOG)?;
        listener.set_nonblocking(true).map(|()| listener)
    }

    fn readout(&self, gauges: &gateway::Gauges) -> Option<gateway::Readout> {
        self.metrics.readout(gauges)
    }

    fn stop(&self, reason: StopReason, detail: String) {
        self.switch.pull(reason, &detail);
    }
}
