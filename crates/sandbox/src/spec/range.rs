//! A whole range, as its hub needs to know it.

use std::net::Ipv4Addr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{HostSpec, Ids, ImageRoot, Source, View};

/// Every host's gateway and name server.
pub const HUB_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 19, 0, 1);

/// The hub's packet rules put this mark on a packet that is to be routed, and on its connection.
pub(crate) const MARK: u32 = 1;

/// All that must be known before the first host starts.
#[derive(Debug, Serialize, Deserialize)]
pub struct RangeSpec {
    pub ids: Ids,
    /// The folder under which every host keeps what it writes.
    pub disk: PathBuf,
    /// All that any host may be shown. They are opened before privilege is given up.
    sources: Vec<Source>,
    /// These paths are masked wherever they lie under a source.
    pub hidden: Vec<PathBuf>,
    /// Files of this machine, each with the text that a host is shown in its place.
    pub replaced: Vec<(PathBuf, String)>,
    /// The files that put the range into its cgroups.
    pub cgroups: Vec<PathBuf>,
    /// The limit on processes and threads, the range's own included.
    pub max_tasks: u64,
    pub max_shared_memory: u64,
    /// With none, no packet passes from one host to another.
    pub routing: Option<Routing>,
    /// Access to `/dev/kvm` usually comes from a group, so the hub keeps the operator's groups for such a host.
    pub(crate) uses_kvm: bool,
}

/// Which packets the hub passes between hosts.
#[derive(Debug, Serialize, Deserialize)]
pub struct Routing {
    /// An address in one of these that no host has is unreachable.
    pub networks: Vec<(Ipv4Addr, u8)>,
    /// What may pass from each link, in their order.
    pub passages: Vec<Vec<Passage>>,
    /// How many new flows a host may start, and in how many seconds.
    pub rate: Option<(u64, u64)>,
}

/// A destination and a span of ports that one host may send to.
#[derive(Debug, Serialize, Deserialize)]
pub struct Passage {
    pub to: Ipv4Addr,
    /// The protocol's number in IP. ICMP stands for echo requests.
    pub protocol: u8,
    pub ports: (u16, u16),
}

impl RangeSpec {
    /// A range that can show these hosts their files, with no routing and the usual limits.
    pub fn new<'a>(ids: Ids, disk: PathBuf, hosts: impl IntoIterator<Item = &'a HostSpec>) -> Self {
        let of = |host: &'a HostSpec| {
            let views = [&host.view].into_iter().chain(host.wall.iter().map(|wall| &wall.view));
            let layers = host
                .image
                .iter()
                .flat_map(ImageRoot::sources)
                .chain(host.workspace_source())
                .chain(host.layer_sources().chain(host.written_sources()).map(|(_, source)| source));
            views.flat_map(View::sources).cloned().chain(layers)
        };
        let hosts = Vec::from_iter(hosts);
        let uses_kvm = hosts.iter().any(|host| host.uses_kvm());
        let mut sources: Vec<Source> = hosts.into_iter().flat_map(of).collect();
        sources.sort();
        sources.dedup();
        let (hidden, replaced, cgroups, routing) = Default::default();
        Self {
            ids,
            disk,
            sources,
            hidden,
            replaced,
            cgroups,
            routing,
            uses_kvm,
            max_tasks: 4096,
            max_shared_memory: 64 << 20,
        }
    }

    pub(crate) fn sources(&self) -> &[Source] {
        &self.sources
    }

    /// How many tasks a range of this many hosts needs for itself: the hub, the meter and each init.
    pub fn own_tasks(hosts: usize) -> u64 {
        2 + hosts as u64
    }
}
