//! What the supervisor asks of its helpers.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::ids::Ids;
use crate::view::{Source, View};

/// Every host's gateway and name server.
pub const HUB_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 19, 0, 1);

#[derive(Debug, Serialize, Deserialize)]
pub struct RangeSpec {
    pub ids: Ids,
    /// The folder under which every host keeps what it writes.
    pub disk: PathBuf,
    /// All that any host may be shown. They are opened before privilege is given up.
    sources: Vec<Source>,
    /// Masked wherever they lie under a source.
    pub hidden: Vec<PathBuf>,
    /// Files of this machine, each with the text that a host is shown in its place.
    pub replaced: Vec<(PathBuf, String)>,
    /// The files that put the range into its cgroups.
    pub cgroups: Vec<PathBuf>,
    /// For all tasks, the range's own included.
    pub max_tasks: u64,
    pub max_shared_memory: u64,
    /// With none, no packet passes from one host to another.
    pub routing: Option<Routing>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Routing {
    /// An address in one of these that no host has is unreachable.
    pub networks: Vec<(Ipv4Addr, u8)>,
    /// What may pass from each link, in their order.
    pub passages: Vec<Vec<Passage>>,
    /// How many new flows a host may start, and in how many seconds.
    pub rate: Option<(u64, u64)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Passage {
    pub to: Ipv4Addr,
    /// IP's number for it. ICMP stands for echo requests.
    pub protocol: u8,
    pub ports: (u16, u16),
}

impl RangeSpec {
    pub fn new<'a>(ids: Ids, disk: PathBuf, hosts: impl IntoIterator<Item = &'a HostSpec>) -> Self {
        let of = |host: &'a HostSpec| {
            let views = [&host.view].into_iter().chain(host.wall.iter().map(|wall| &wall.view));
            let layers = host.image.iter().map(ImageRoot::source).chain(host.workspace_source());
            views.flat_map(View::sources).cloned().chain(layers)
        };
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

/// A host's link to the hub, which is the host's identity there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Link(pub u8);

impl Link {
    const FIRST_INDEX: u32 = 100;

    /// The interface index of its end in the hub.
    pub(crate) fn index(self) -> u32 {
        Self::FIRST_INDEX + u32::from(self.0)
    }

    pub(crate) fn from_index(index: u32) -> Option<Self> {
        u8::try_from(index.checked_sub(Self::FIRST_INDEX)?).ok().map(Self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum User {
    Agent,
    Root,
}

impl User {
    pub fn name(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Root => "root",
        }
    }

    pub fn id(self) -> u32 {
        match self {
            Self::Agent => 1000,
            Self::Root => 0,
        }
    }

    pub fn home(self) -> &'static str {
        match self {
            Self::Agent => "/home/agent",
            Self::Root => "/root",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostSpec {
    pub name: String,
    /// What its kernel calls it.
    pub hostname: String,
    /// Its folder under the range's `disk`, which already holds `workspace`.
    pub folder: String,
    /// The folder of this machine over which that workspace is an overlay, with no links in its path.
    pub under_workspace: Option<PathBuf>,
    pub user: User,
    /// With none, the host has only its loopback.
    pub link: Option<Link>,
    pub view: View,
    /// Files that its home folder starts with.
    pub home: BTreeMap<String, String>,
    /// Each with the length of its network's prefix.
    pub addresses: Vec<(Ipv4Addr, u8)>,
    /// Its root, and its user in place of `user`.
    pub image: Option<ImageRoot>,
    pub workdir: PathBuf,
    /// Folders that hosts share, each by its name and with its path here.
    pub volumes: Vec<(String, PathBuf)>,
    pub wall: Option<crate::Wall>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImageRoot {
    /// What [`crate::unpack`] made, with no links in its path.
    pub folder: PathBuf,
    pub user: String,
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
    pub home: PathBuf,
    /// The home folder is the one beside the workspace, and covers the image's.
    pub keeps_home: bool,
    /// The workspace began as a copy of the image's, so its files get their owners back.
    pub gives_workspace: bool,
}

impl ImageRoot {
    pub(crate) fn account(&self) -> crate::Account {
        let (name, home) = (self.user.clone(), self.home.to_string_lossy().into_owned());
        crate::Account { name, uid: self.uid, gid: self.gid, groups: self.groups.clone(), home }
    }

    pub(crate) fn source(&self) -> Source {
        Source { real: self.folder.clone(), named: false, is_a_layer: true }
    }
}

impl HostSpec {
    pub(crate) fn workspace_source(&self) -> Option<Source> {
        self.under_workspace.clone().map(|real| Source { real, named: true, is_a_layer: true })
    }

    pub fn address(&self) -> Ipv4Addr {
        self.addresses.first().map_or(Ipv4Addr::LOCALHOST, |(address, _)| *address)
    }

    pub fn user_name(&self) -> &str {
        self.image.as_ref().map_or(self.user.name(), |image| &image.user)
    }

    /// The user and group that its commands run as.
    pub(crate) fn ids(&self) -> (u32, u32) {
        self.image.as_ref().map_or((self.user.id(), self.user.id()), |image| (image.uid, image.gid))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spawn {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// With none, the three standard streams are pipes.
    pub terminal: Option<Terminal>,
    /// `USER[:GROUP]`, in place of the host's. `env` then gets its `HOME`, `USER` and `LOGNAME`, if it has none.
    pub user: Option<String>,
    /// Relative to the host's working folder.
    pub cwd: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Terminal {
    pub rows: u16,
    pub columns: u16,
    /// Standard error is the terminal too, and not a pipe.
    pub takes_stderr: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    /// Processes and threads, the range's own left out.
    pub tasks: u64,
    /// Bytes. Exact only when above the limit that was given.
    pub memory: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToLauncher {
    Range(RangeSpec),
    /// Take back what subordinate ids own under a folder.
    Reclaim {
        ids: Ids,
        folder: PathBuf,
    },
    Unpack {
        ids: Ids,
        folder: PathBuf,
        layers: Vec<PathBuf>,
    },
    /// Copy a folder of an image, some of which only subordinate ids may read.
    Copy {
        ids: Ids,
        from: PathBuf,
        to: PathBuf,
        room: u64,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToHub {
    Start(Box<HostSpec>),
    Capture,
    Bind { link: Link, address: SocketAddr, stream: bool },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToInit {
    Spawn(Spawn),
    Socket {
        ipv6: bool,
    },
    Listeners {
        port: u16,
        udp: bool,
    },
    Execs,
    /// Where a socket of [`Self::Socket`] must connect, to reach this address of the host's.
    WayTo(SocketAddr),
    /// Ends a command, and the rest of its process group.
    Kill(i32),
    GuestTasks,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToMeter {
    Usage { memory_limit: Option<u64> },
    Disk,
    Flaws,
}

/// An amount of a file system.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Room {
    pub bytes: u64,
    pub files: u64,
}
