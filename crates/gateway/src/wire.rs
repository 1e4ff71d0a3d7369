//! The gateway's outgoing sockets, which a stop can cut from any thread.

use std::collections::HashMap;
use std::io::{self, IoSlice};
use std::os::fd::{AsFd, OwnedFd};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use crate::lock;

/// How long a socket that we have closed waits for its peer to close too.
const PARTING: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub(crate) struct Wires(Arc<Mutex<Open>>);

#[derive(Default)]
struct Open {
    sockets: HashMap<u64, OwnedFd>,
    next: u64,
    cut: bool,
}

impl Wires {
    /// Enrols a socket before it connects. With a linger of zero, the kernel drops what is still
    /// queued when the socket closes, even if the supervisor was killed.
    pub fn enrol(&self, socket: impl AsFd) -> io::Result<Enrolment> {
        rustix::net::sockopt::set_socket_linger(&socket, Some(Duration::ZERO))?;
        let mut open = lock(&self.0);
        if open.cut {
            return Err(stopped());
        }
        open.next += 1;
        let id = open.next;
        open.sockets.insert(id, socket.as_fd().try_clone_to_owned()?);
        Ok(Enrolment { wires: self.clone(), id })
    }

    /// Resets every connection, which empties its queue.
    pub fn reset(&self) {
        lock(&self.0).sockets.values().for_each(|socket| _ = rustix::net::connect_unspec(socket));
    }

    /// Resets them, and refuses new ones.
    pub fn cut(&self) {
        lock(&self.0).cut = true;
        self.reset();
    }
}

fn stopped() -> io::Error {
    io::Error::other("the run was stopped")
}

pub(crate) struct Enrolment {
    wires: Wires,
    id: u64,
}

impl Enrolment {
    /// A cut that came just before the socket connected has missed it, so look again.
    pub fn connected(self, stream: TcpStream) -> io::Result<Wire> {
        if lock(&self.wires.0).cut {
            return Err(stopped());
        }
        stream.set_nodelay(true)?;
        Ok(Wire { parts: Some((stream, self)), closed_in_order: false })
    }
}

impl Drop for Enrolment {
    fn drop(&mut self) {
        lock(&self.wires.0).sockets.remove(&self.id);
    }
}

pub(crate) struct Wire {
    parts: Option<(TcpStream, Enrolment)>,
    closed_in_order: bool,
}

impl Wire {
    fn with<T>(
        &mut self,
        act: impl FnOnce(Pin<&mut TcpStream>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        match &mut self.parts {
            Some((stream, _)) => act(Pin::new(stream)),
            None => Poll::Ready(Err(io::ErrorKind::NotConnected.into())),
        }
    }
}

impl Drop for Wire {
    /// Closing now would reset the peer. So stay open, and within reach of a stop, until it has closed.
    fn drop(&mut self) {
        let parting = self.parts.take().filter(|_| self.closed_in_order);
        if let (Some((mut stream, enrolment)), Ok(runtime)) = (parting, tokio::runtime::Handle::try_current())
        {
            runtime.spawn(async move {
                _ = tokio::time::timeout(PARTING, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
                drop((stream, enrolment));
            });
        }
    }
}

impl AsyncRead for Wire {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.with(|stream| stream.poll_read(cx, buffer))
    }
}

impl AsyncWrite for Wire {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.with(|stream| stream.poll_write(cx, bytes))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.with(|stream| stream.poll_write_vectored(cx, slices))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.with(|stream| stream.poll_flush(cx))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.closed_in_order = true;
        self.with(|stream| stream.poll_shutdown(cx))
    }
}
