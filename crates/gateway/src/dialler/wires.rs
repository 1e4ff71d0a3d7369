//! The list of outgoing sockets, from which a stop can reset them all from any thread.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::sync::lock;

#[derive(Clone, Default)]
pub(super) struct Wires(Arc<Mutex<Open>>);

#[derive(Default)]
struct Open {
    sockets: HashMap<u64, OwnedFd>,
    next: u64,
    is_cut: bool,
}

/// A socket's place on the list, which it keeps until this is dropped.
pub(super) struct Listed {
    wires: Wires,
    id: u64,
}

impl Wires {
    /// Lists a socket before it connects. With a linger of zero, the kernel drops what is still queued when
    /// the socket closes, even if the supervisor was killed.
    pub fn add(&self, socket: impl AsFd) -> io::Result<Listed> {
        rustix::net::sockopt::set_socket_linger(&socket, Some(Duration::ZERO))?;
        let mut open = lock(&self.0);
        open.check()?;
        open.next += 1;
        let id = open.next;
        open.sockets.insert(id, socket.as_fd().try_clone_to_owned()?);
        Ok(Listed { wires: self.clone(), id })
    }

    /// Fails once the list has been cut.
    pub fn check(&self) -> io::Result<()> {
        lock(&self.0).check()
    }

    /// Resets every connection, which empties its queue. That holds for every process that has the socket.
    pub fn reset(&self) {
        for socket in lock(&self.0).sockets.values() {
            _ = rustix::net::connect_unspec(socket);
        }
    }

    /// Resets them, and refuses new ones.
    pub fn cut(&self) {
        lock(&self.0).is_cut = true;
        self.reset();
    }
}

impl Open {
    fn check(&self) -> io::Result<()> {
        if self.is_cut { Err(io::Error::other("the run was stopped")) } else { Ok(()) }
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        lock(&self.wires.0).sockets.remove(&self.id);
    }
}
