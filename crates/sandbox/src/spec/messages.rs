//! What the supervisor and its helpers say to each other. There is one enum of requests for each helper.

use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{HostSpec, Ids, Link, RangeSpec, Spawn};
use crate::files::{Layers, Selection};

/// A helper is this same binary, started under this name. Each host sees that as its PID 1.
pub(crate) const HELPER_NAME: &str = "proofrange-init";
/// It has this one in a range that must not give itself away.
pub(crate) const QUIET_NAME: &str = "container-init";

/// In a guest it is PID 1, and this is its first argument.
pub(crate) const GUEST_NAME: &str = "as-guest";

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
        below: Layers,
        draft: PathBuf,
        archives: Vec<PathBuf>,
    },
    /// Copy a folder of an image, some of which only subordinate ids may read.
    Copy {
        ids: Ids,
        layers: Layers,
        from: PathBuf,
        to: PathBuf,
        room: u64,
    },
    /// Write an archive to the file that comes with this.
    Pack {
        ids: Ids,
        tree: Tree,
        selection: Selection,
    },
}

/// Files that belong to a range's ids.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Tree {
    Folder(PathBuf),
    Image(Layers),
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
    /// Stops every process of the host, or lets them go on.
    Pause(bool),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToMeter {
    Usage {
        memory_limit: Option<u64>,
    },
    /// If the host with this init and this folder uses more than `limit` bytes, kill its largest process.
    Trim {
        init: i32,
        folder: String,
        limit: u64,
    },
    Disk,
    Flaws,
    /// Answer once a process has run. A pipe is attached, whose end cuts the wait short.
    Rest {
        pause: std::time::Duration,
        longest: std::time::Duration,
    },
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
