//! Starts a gateway, and ends it.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;

use contract::{Contract, HostPort};
use evidence::{Event, Log, StopReason};
use serde::de::IgnoredAny;

use super::child::Child;
use super::jobs::{Jobs, Means};
use super::orders::{Orders, Unanswered};
use super::renewal::Renewer;
use super::requests::{Requests, watch_steps};
use super::switch::Switch;
use super::wiring::Wiring;
use crate::authority::Authority;
use crate::credentials::vault::Vault;
use crate::dialler::{Dialler, certificates};
use crate::error::StartError;
use crate::inspect::Inspector;
use crate::link::channel::{Attached, Frame, Receiver};
use crate::link::messages::{Order, Replay, Settings};
use crate::policies::Policies;
use crate::recording::Recording;
use crate::upstream::{Connector, Trust};

/// What a gateway is given, beside its contract.
pub struct Holdings {
    pub child: Child,
    /// The names of the hosts to serve.
    pub hosts: Vec<String>,
    /// Where the hosts look for their name server.
    pub hub_address: Ipv4Addr,
    /// The hub's packet socket. With none, no flows are recorded.
    pub tap: Option<OwnedFd>,
    pub authority: Authority,
    pub vault: Arc<Vault>,
    /// The one that masks the log.
    pub inspector: Arc<Inspector>,
    /// In a replay, it stands in for the outside.
    pub recording: Option<Arc<Recording>>,
    /// In a check, this does.
    pub decoy: Option<SocketAddr>,
}

/// A running gateway. Dropping it kills its process, and waits until that has gone.
pub struct Gateway {
    child: Arc<Child>,
    switch: Switch,
    /// From then on, the end of its process is no fault.
    is_closed: Arc<AtomicBool>,
    requests: Option<JoinHandle<()>>,
}

impl Gateway {
    /// Returns once every host can be served.
    pub fn start(
        contract: &Contract,
        holdings: Holdings,
        log: Log,
        wiring: Arc<dyn Wiring>,
    ) -> Result<Self, StartError> {
        let Holdings { child, hosts, hub_address, tap, authority, vault, inspector, recording, decoy } =
            holdings;
        let replay = recording
            .as_ref()
            .map(|one| if one.has_live_model() { Replay::AllButTheModel } else { Replay::Everything });
        let named = certificates::named(contract)?;
        let (near, far) = UnixStream::pair()?;
        let certificates = named.iter().map(|(file, all)| (file.into(), all.clone())).collect();
        let settings = Settings {
            rulebook: contract.rulebook(),
            hosts,
            hub_address,
            authority,
            vault: vault.hand_over(),
            certificates,
            replay,
        };
        let (acknowledged, acknowledgements) = io::pipe()?;
        let descriptors = tap.into_iter().chain([acknowledged.into(), far.into()]).collect();
        let sent = Frame::new(&settings, Attached { parts: Vec::new(), descriptors })?.send(&child.link);
        sent.map_err(|_| not_started(&child))?;

        let (orders, started) = Orders::new(near)?;
        let (orders, policy, steps) =
            (Arc::new(orders), Arc::new(Policies::new(settings.rulebook)), Arc::default());
        if policy.may_ask() {
            watch_steps(&log, Arc::clone(&steps));
        }
        let services = wiring.clone();
        let dialler =
            Arc::new(Dialler::new(Some(Box::new(move |name| services.service_socket(name))), decoy));
        let connector = Connector::new(
            Arc::new(Dialler::new(None, decoy)),
            Trust::new(named, certificates::of_the_system),
        );
        let jobs = Jobs::new(Means {
            policy: policy.clone(),
            replay,
            dialler: dialler.clone(),
            renewer: Renewer { vault, connector },
            log: log.clone(),
            orders: orders.clone(),
            wiring: wiring.clone(),
        });
        let switch = Switch { dialler: dialler.clone(), orders: orders.clone(), log: log.clone(), policy };
        let (link, receiver) = (child.link.try_clone()?, Receiver::new(child.link.try_clone()?));
        let requests = Requests {
            room_for_parts: contract.limits.evidence.map_or(u64::MAX, |limit| limit / 2),
            link,
            acknowledgements,
            log,
            wiring,
            inspector,
            recording,
            dialler,
            orders,
            jobs,
            steps,
        };

        // Until it has started, a failure is the caller's to tell.
        let (child, is_closed) = (Arc::new(child), Arc::new(AtomicBool::new(true)));
        let (its_child, its_flag) = (Arc::downgrade(&child), is_closed.clone());
        let serve = move || serve(requests, receiver, &its_child, &its_flag);
        let requests = Some(std::thread::Builder::new().name("gateway".to_owned()).spawn(serve)?);
        let gateway = Self { child, switch, is_closed, requests };
        match started.wait::<Option<String>>() {
            Ok(None) => gateway.is_closed.store(false, Ordering::SeqCst),
            Ok(Some(failure)) => return Err(StartError::Told(failure)),
            Err(_) => return Err(not_started(&gateway.child)),
        }
        if gateway.switch.orders.has_the_gateway_gone() {
            return Err(not_started(&gateway.child));
        }
        Ok(gateway)
    }

    pub fn switch(&self) -> Switch {
        self.switch.clone()
    }

    /// Serves these ports of this machine on the loopback of the agent's host, which must stand by now.
    pub fn serve_host_ports(&self, ports: &[HostPort]) -> Result<(), StartError> {
        if ports.is_empty() {
            return Ok(());
        }
        self.switch.have_it_listen(Order::ServeHostPorts(ports.to_vec())).map_err(StartError::Told)
    }

    /// Records what these dead hosts had sent, and gives their last requests a moment to finish.
    pub fn settle(&self, hosts: Range<usize>) {
        self.insist(Order::Settle(hosts));
    }

    /// Ends whatever is still open. Once this returns, the gateway's last event is in the log.
    pub fn close(&mut self) {
        self.switch.cut();
        if self.insist(Order::Close) {
            self.is_closed.store(true, Ordering::SeqCst);
        }
        self.end();
    }

    /// True if the order was obeyed. A gateway that does not obey is killed, which leaves a gap.
    fn insist(&self, order: Order) -> bool {
        let result = self.switch.orders.give(order).wait_unless::<IgnoredAny>(|| self.child.is_suspended());
        if let Err(stuck @ (Unanswered::Stuck | Unanswered::Suspended)) = &result {
            self.switch.log.append(Event::RunGap { detail: stuck.to_string() });
            self.child.kill();
        }
        result.is_ok()
    }

    fn end(&mut self) {
        self.child.kill();
        if let Some(requests) = self.requests.take() {
            _ = requests.join();
        }
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.is_closed.store(true, Ordering::SeqCst);
        self.switch.cut();
        self.end();
    }
}

fn not_started(child: &Child) -> StartError {
    let cause = child.cause_of_death().unwrap_or_else(|| "for no known reason".to_owned());
    io::Error::other(format!("its process ended ({cause})")).into()
}

/// A gateway that ends before it is closed stops the run. What it had not yet said is a gap.
fn serve(mut requests: Requests, receiver: Receiver, child: &Weak<Child>, is_closed: &AtomicBool) {
    let error = requests.serve(receiver);
    requests.dialler.cut();
    requests.orders.gateway_has_gone();
    if !is_closed.load(Ordering::SeqCst) {
        let death = child.upgrade().and_then(|child| child.cause_of_death());
        let cause =
            death.filter(|_| error.kind() != io::ErrorKind::InvalidData).unwrap_or_else(|| error.to_string());
        let detail = format!("the gateway's process ended ({cause})");
        requests.wiring.stop(StopReason::Infrastructure, detail.clone());
        requests.log.append(Event::RunGap { detail });
    }
    requests.jobs.finish();
}
