//! What passes between a warden and its guest.
//!
//! The guest says one byte. The warden sends a [`Start`] as a line of JSON. From then on the line between
//! them
//! carries streams, of which [`REQUESTS`] holds each [`ToGuest`] and its answer.

use std::fs::File;
use std::io;
use std::net::SocketAddr;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::streams;
use crate::spec::{HostSpec, Ids, Spawn};

/// Where the warden has the host's files.
pub(crate) const GUEST_ROOT: &str = "/guest";
pub(crate) const REQUESTS: u32 = 0;
/// From gVisor, its number of tasks as four bytes, again and again.
pub(crate) const TASKS: u32 = 1;

/// A command's streams, counted from its first.
pub(crate) const INPUT: u32 = 0;
pub(crate) const OUTPUT: u32 = 1;
pub(crate) const ERRORS: u32 = 2;
pub(crate) const STATUS: u32 = 3;
pub(crate) const ORDERS: u32 = 4;

#[derive(Serialize, Deserialize)]
pub(crate) struct Start {
    pub host: HostSpec,
    pub ids: Ids,
    pub writable: Vec<PathBuf>,
}

/// Each number is that of a new stream, or of a command's first.
#[derive(Serialize, Deserialize)]
pub(crate) enum ToGuest {
    Spawn(u32, Spawn),
    Execs(u32),
    Connect(u32, SocketAddr),
    Listeners { port: u16, udp: bool },
}

/// A socket whose other end is at the far side of the wall.
pub(crate) fn requests(line: &streams::Line) -> io::Result<crate::channel::Channel> {
    let (near, far) = UnixStream::pair()?;
    line.join(REQUESTS, far.into())?;
    Ok(std::os::fd::OwnedFd::from(near).into())
}

/// The line's two ends, once the runtime has been started.
pub(crate) struct Started {
    pub from: File,
    pub to: File,
}
