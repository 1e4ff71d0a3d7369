//! DNS, TLS and HTTP between a range's hosts and what they may reach.
//!
//! The gateway runs in the supervisor. Its listeners are in the hub, and it dials from the
//! supervisor's own namespace, so no packet passes from one to the other: only requests that were
//! judged, recorded and written out again.

mod accounts;
mod approvals;
mod authority;
mod coding;
mod dial;
mod dns;
mod examine;
mod faults;
mod flows;
mod http;
mod inject;
mod inspect;
mod judge;
mod links;
mod listen;
mod made;
mod mask;
mod model;
mod names;
mod oauth;
mod recording;
mod rehearsal;
mod retries;
mod room;
mod sameness;
mod switch;
mod tools;
mod trust;
mod vault;
mod wire;

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use approvals::Proposed;
pub use authority::Authority;
use contract::{Contract, Hostname};
use evidence::{Event, Log, StopReason, Waiting};
pub use examine::methods_named_in;
pub use flows::Flows;
pub use http::{METHOD_OVERRIDES, OwnClient, PATH_OVERRIDES};
pub use inspect::{Inspector, marked_value, some_reading_fits};
pub use judge::ruling;
pub use oauth::Grant;
pub use recording::Recording;
pub use rehearsal::rehearse;
pub use switch::Switch;
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
pub use vault::{Held, PLACEHOLDER_PREFIX, Secret, Vault, without_placeholders};

/// How long the last requests of a dead host may take to finish.
const SETTLING: Duration = Duration::from_secs(1);
const LAST_WRITES: Duration = Duration::from_secs(10);
const LAST_REFRESH: Duration = Duration::from_secs(10);
const MAX_CONNECTIONS_PER_HOST: usize = 2048;

/// What the gateway needs from the range around it. Hosts go by their place in the list given at the start.
pub trait Wiring: Send + Sync + 'static {
    /// A listener in the hub that only this host can reach.
    fn listen(&self, host: usize, address: SocketAddr) -> io::Result<TcpListener>;
    fn bind_udp(&self, host: usize, address: SocketAddr) -> io::Result<UdpSocket>;
    /// An unconnected socket inside a service, and where the service listens. `None` while it starts.
    fn service_socket(&self, service: &Hostname) -> io::Result<Option<(OwnedFd, SocketAddr)>>;
    /// Hears of each denial and each proposal. It must not block.
    fn not_allowed(&self, event: &Event);
    /// Hears of each new approval request. It must not block.
    fn waits(&self, waiting: Waiting);
    /// Hears of an allowed request that got no answer from its server. It must not block.
    fn failed(&self, origin: &str, cause: &str);
    /// Asks for the run to be stopped. It must not block.
    fn stop(&self, reason: StopReason, detail: String);
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot start the gateway: {0}")]
    Io(#[from] io::Error),
    #[error("cannot make the run's certificate authority: {0}")]
    Authority(#[from] rcgen::Error),
    #[error("cannot use {path} as the CA of `{name}`: {cause}")]
    UpstreamCa { name: Hostname, path: String, cause: String },
    #[error("the rule on line {0} allows more than 256 addresses, which is more than the hub can listen on")]
    BlockTooWide(usize),
}

/// What the gateway answers with, and what it adds on the way out.
pub struct Holdings {
    pub authority: Authority,
    pub vault: Arc<Vault>,
    pub inspector: Arc<Inspector>,
    /// In a replay, it stands in for the outside.
    pub recording: Option<Arc<Recording>>,
    /// In a check, this does.
    pub decoy: Option<SocketAddr>,
}

pub struct Gateway {
    shared: Arc<Shared>,
    runtime: Runtime,
}

pub(crate) struct Shared {
    judge: judge::Judge,
    log: Log,
    wiring: Arc<dyn Wiring>,
    hosts: Vec<HostState>,
    stations: Vec<contract::Station>,
    hub_address: Ipv4Addr,
    names: Mutex<names::Names>,
    authority: Authority,
    dialler: dial::Dialler,
    /// For refreshes, which a stop lets finish: the reply may hold the only good refresh token.
    own_dialler: dial::Dialler,
    refreshes: TaskTracker,
    vault: Arc<Vault>,
    recording: Option<Arc<Recording>>,
    models: model::Memory,
    inspector: Arc<Inspector>,
    desk: approvals::Desk,
    accounts: accounts::Accounts,
    links: links::Links,
    room: room::Room,
    retries: Arc<retries::Retries>,
    made: made::Made,
    tools: tools::Memory,
    faults: faults::Faults,
    injections: Vec<contract::Injection>,
    /// In a twin, what every approval request is answered with.
    approves: Option<bool>,
}

impl Shared {
    fn examiner(&self) -> examine::Examiner<'_> {
        let Self { judge, inspector, vault, accounts, links, tools, .. } = self;
        examine::Examiner { policy: &judge.policy, inspector, vault, accounts, links, tools }
    }

    /// As much of it as the bundle keeps of a body.
    fn keep_body(&self, bytes: &[u8], is_withheld: bool) -> evidence::Content {
        let cap = self.judge.limits.body.map_or(evidence::BODY_CAP, |cap| cap as usize);
        let mut capture =
            if is_withheld { evidence::Capture::withholding() } else { evidence::Capture::keeping(cap) };
        capture.push(bytes);
        capture.finish(&self.log)
    }
}

/// What the gateway keeps for each host.
pub(crate) struct HostState {
    name: String,
    /// Set once the host is dead: take what it left in the queues, and then end.
    draining: CancellationToken,
    /// Set once its last requests have had their time. What became of each is then final.
    settled: CancellationToken,
    tasks: TaskTracker,
    connections: Arc<Semaphore>,
}

impl Gateway {
    /// Starts to serve `hosts`, whose name server is `hub_address`.
    pub fn start(
        contract: &Contract,
        hosts: &[&str],
        hub_address: Ipv4Addr,
        Holdings { authority, vault, inspector, recording, decoy }: Holdings,
        log: Log,
        wiring: Arc<dyn Wiring>,
    ) -> Result<Self, StartError> {
        let host = |name: &&str| HostState {
            name: (*name).to_owned(),
            draining: CancellationToken::new(),
            settled: CancellationToken::new(),
            tasks: TaskTracker::new(),
            connections: Arc::new(Semaphore::new(MAX_CONNECTIONS_PER_HOST)),
        };
        let judge = judge::Judge::new(contract, log.clone(), wiring.clone());
        let shared = Arc::new(Shared {
            desk: approvals::Desk::new(contract.approvals, log.clone(), judge.policy.may_ask()),
            judge,
            inspector,
            accounts: accounts::Accounts::new(vault.placeholders()),
            links: links::Links::default(),
            room: room::Room::default(),
            retries: Arc::default(),
            made: made::Made::default(),
            tools: tools::Memory::new(contract),
            faults: faults::Faults::new(contract),
            injections: contract.injections.clone(),
            approves: (contract.twin_run.as_ref().map(|scene| scene.approver))
                .filter(|approver| *approver != contract::Approver::Silent)
                .map(|approver| approver == contract::Approver::Approves),
            dialler: dial::Dialler::new(trust::Trust::load(contract)?, Some(wiring.clone()), decoy),
            own_dialler: dial::Dialler::new(trust::Trust::load(contract)?, None, decoy),
            refreshes: TaskTracker::new(),
            hosts: hosts.iter().map(host).collect(),
            stations: contract.stations.clone(),
            names: Mutex::default(),
            models: model::Memory::default(),
            vault,
            recording,
            log,
            wiring,
            hub_address,
            authority,
        });
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(2).thread_name("gateway").enable_all().build()?;
        let inside = runtime.enter();
        for index in 0..hosts.len() {
            let asker = Asker { shared: shared.clone(), index };
            dns::serve(&asker)?;
            names::serve_fixed_addresses(&asker)?;
        }
        drop(inside);
        Ok(Self { shared, runtime })
    }

    /// The recorder of packet flows, for the thread that reads the hub's packet socket.
    pub fn flows(&self) -> Flows {
        Flows::new(self.shared.clone())
    }

    pub fn switch(&self) -> Switch {
        Switch(self.shared.clone())
    }

    /// Records what these dead hosts had sent, and gives their last requests a moment to finish.
    pub fn settle(&self, hosts: std::ops::Range<usize>) {
        let hosts = self.shared.hosts.get(hosts).unwrap_or_default();
        for host in hosts {
            host.draining.cancel();
            host.tasks.close();
        }
        let end_within_a_moment = || {
            let all = async {
                for host in hosts {
                    host.tasks.wait().await;
                }
            };
            self.runtime.block_on(async { tokio::time::timeout(SETTLING, all).await.is_ok() })
        };
        let start = std::time::Instant::now();
        while !end_within_a_moment() {
            // A write's answer is worth more of a wait, since it says whether the world has changed.
            if !self.shared.retries.are_under_way() || start.elapsed() > LAST_WRITES {
                hosts.iter().for_each(|host| host.settled.cancel());
                end_within_a_moment();
                break;
            }
        }
    }

    /// Ends whatever is still open. Each exchange records how far it got.
    pub fn close(self) {
        self.switch().cut();
        self.shared.refreshes.close();
        self.runtime
            .block_on(async { _ = tokio::time::timeout(LAST_REFRESH, self.shared.refreshes.wait()).await });
        self.runtime.shutdown_timeout(SETTLING);
        self.shared.desk.withdraw(true);
    }
}

/// The gateway, as it serves one host.
#[derive(Clone)]
pub(crate) struct Asker {
    shared: Arc<Shared>,
    index: usize,
}

impl Asker {
    #[expect(clippy::indexing_slicing, reason = "an asker is only made from an index into this list")]
    fn host(&self) -> &HostState {
        &self.shared.hosts[self.index]
    }
}

/// No invariant here spans a panic, so a poisoned lock is still good.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An error with its causes, since hyper's own words alone say little.
fn explain(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
