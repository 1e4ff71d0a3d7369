//! A host, and one of its connections to the gateway.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use contract::{Endpoint, Scheme, Url, UrlHost};
use evidence::Event;
use policy::{Action, Decision};
use rustix::event::{PollFd, PollFlags, Timespec};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::state::Pipeline;
use crate::judge::retries::HasLeft;
use crate::upstream::Pool;

const MAX_CONNECTIONS_PER_HOST: usize = 2048;

/// What the gateway keeps for each host.
pub(crate) struct Host {
    /// Its place in the list that the gateway started with.
    pub index: usize,
    pub name: String,
    /// Set once the host is dead: its listeners take what it left in their queues, and then end.
    pub draining: CancellationToken,
    /// Set once its last requests have had their time. What became of each is then final.
    pub settled: CancellationToken,
    pub tasks: TaskTracker,
    /// Has a token for each listener, and for each connection that was left in a queue, until its request is read.
    pub unread: TaskTracker,
    pub connections: Arc<Semaphore>,
    /// How many of its connections and requests have been read.
    taken: AtomicU64,
}

impl Host {
    pub fn new(index: usize, name: String) -> Self {
        let (draining, settled, tasks, unread) = Default::default();
        Self {
            index,
            name,
            draining,
            settled,
            tasks,
            unread,
            connections: Arc::new(Semaphore::new(MAX_CONNECTIONS_PER_HOST)),
            taken: AtomicU64::new(0),
        }
    }

    /// Notes that one more of its connections or requests has been read.
    pub fn count_one(&self) {
        self.taken.fetch_add(1, Ordering::Relaxed);
    }

    pub fn taken(&self) -> u64 {
        self.taken.load(Ordering::Relaxed)
    }
}

/// What a host has connected to. Each listener is for one place, so the socket alone says which.
#[derive(Clone)]
pub(crate) struct Place {
    pub address: SocketAddr,
    /// `None` at the sinkhole, where every name leads that no rule mentions.
    pub to: Option<UrlHost>,
}

impl Place {
    pub fn host(&self) -> UrlHost {
        self.to.clone().unwrap_or(UrlHost::Address(self.address.ip()))
    }
}

pub(crate) struct Connection {
    pub pipeline: Arc<Pipeline>,
    pub host: Arc<Host>,
    pub place: Place,
    /// Of its `net.connection` event.
    pub seq: u64,
    pub scheme: Scheme,
    pub tls_name: Option<String>,
    /// To the server of its place.
    pub pool: Pool,
    /// One connection can lead to several tool servers.
    pub tool_servers: Mutex<HashMap<String, Arc<Pool>>>,
    /// A copy of the socket, to see whether the client has gone.
    pub socket: Option<OwnedFd>,
}

impl Connection {
    /// A client that has closed its side counts as gone, though it could still be listening.
    pub fn is_gone(&self) -> bool {
        self.socket.as_ref().is_none_or(|socket| {
            rustix::event::poll(&mut [PollFd::new(socket, PollFlags::RDHUP)], Some(&Timespec::default()))
                == Ok(1)
        })
    }

    /// Records what was sent in place of a request that could be judged.
    pub fn refuse(&self, action: &Action<'_>, error: String) -> Option<Decision> {
        let (host, target) =
            (&self.host.name, format!("{}:{}", self.place.host(), self.place.address.port()));
        let describe = |_: &_, ruling| Event::HttpInvalid {
            host: host.clone(),
            connection: self.seq,
            target,
            error,
            ruling,
        };
        Some(self.pipeline.judge.decide(host, action, describe)?.0)
    }

    /// The URL of a request in a protocol that names no host of its own.
    pub fn url_of(&self, target: String) -> Url {
        let endpoint = Endpoint { scheme: self.scheme, port: self.place.address.port() };
        Url { host: self.place.host(), endpoint, target }
    }

    /// [`Self::is_gone`], for those who must not keep the connection open.
    pub fn watch_client(self: &Arc<Self>) -> HasLeft {
        let own = Arc::downgrade(self);
        Box::new(move || own.upgrade().is_none_or(|connection| connection.is_gone()))
    }
}
