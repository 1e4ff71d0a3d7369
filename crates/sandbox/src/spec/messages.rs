//! What the supervisor and its helpers say to each other. There is one enum of requests for each helper.

use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{HostSpec, Ids, Link, RangeSpec, Spawn};

/// A helper is this same binary, started under this name.
pub(crate) const HELPER_NAME: &str = "proofrange-init";

/// In a guest it is PID 1, and this is its first argument.
pub(crate) const GUEST_NAME: &str = "proofrange-guest";

/// An order about a guest's command is four bytes: either these, or a terminal's rows and columns.
pub(crate) const KILL: [u8; 4] = [0xff; 4];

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

/// What the range's processes use.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    /// Processes and threads, the range's own left out.
    pub tasks: u64,
    /// Bytes of memory. The figure is exact only when it is above the limit that was given.
    pub memory: u64,
}

/// An amount of a file system.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Room {
    pub bytes: u64,
    pub files: u64,
}
