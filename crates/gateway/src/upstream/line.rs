//! What the dialler hands out: a connected socket, which a stop can still reset.

use std::io::{self, IoSlice};
use std::os::fd::OwnedFd;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use policy::Permit;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep};

/// How long a socket that we have closed waits for its peer to close too.
const PARTING_TIMEOUT: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(20);
/// How long a connection to the outside may take.
pub(super) const DIAL_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// The dialler itself, or the way to it from the gateway's process.
pub(crate) trait Dial: Send + Sync {
    fn dial<'a>(
        &'a self,
        permit: &'a Permit,
    ) -> Pin<Box<dyn Future<Output = Result<Line, DialError>> + Send + 'a>>;
}

/// It passes between processes, so a cause is its words.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
pub(crate) enum DialError {
    #[error(
        "the name leads to a loopback, private or link-local address; if that is meant, map it under `upstreams` in a contract, or give `--host-port` for a server on this machine"
    )]
    PrivateAddress,
    #[error("cannot resolve the name: {0}")]
    Resolve(String),
    #[error("cannot connect: {0}")]
    Connect(String),
    #[error("TLS with the upstream failed: {0}")]
    Tls(String),
    #[error("the operator's proxy failed: {0}")]
    Proxy(String),
    #[error("no connection within {} seconds", DIAL_TIMEOUT.as_secs())]
    Timeout,
    #[error("it was not sent, since the run had been dropped to shadow")]
    Shadowed,
    #[error("cannot connect: the dialler finds no rule that leads there")]
    Unlisted,
}

impl From<io::Error> for DialError {
    fn from(error: io::Error) -> Self {
        Self::Connect(error.to_string())
    }
}

/// A connection to a permitted place.
pub(crate) struct Line {
    /// A connected stream socket that does not block.
    pub socket: OwnedFd,
    pub way: Way,
    /// The dialler keeps a copy of the socket until this is dropped.
    pub lease: Box<dyn Send + Sync>,
}

/// Who is at the other end of a [`Line`].
#[derive(Serialize, Deserialize)]
pub(crate) enum Way {
    Server,
    /// The server, by a tunnel through the operator's proxy. These are its first bytes, which came with the
    /// proxy's answer.
    Tunnel(Vec<u8>),
    /// A check's decoy, which speaks HTTP/1.1 in the clear whatever the URL says.
    Decoy,
    /// The operator's proxy, which takes requests with whole URLs and this `Proxy-Authorization`.
    Proxy(Option<Vec<u8>>),
}

impl Line {
    pub(super) fn into_stream(self) -> io::Result<(Box<dyn Stream>, Way)> {
        let stream = TcpStream::from_std(self.socket.into())?;
        let way = self.way;
        let early = if let Way::Tunnel(early) = &way { Bytes::copy_from_slice(early) } else { Bytes::new() };
        let parts = Some((stream, self.lease));
        Ok((
            Box::new(Leased { parts, early, is_closed_in_order: false, peer_has_closed: false, pause: None }),
            way,
        ))
    }
}

struct Leased {
    parts: Option<(TcpStream, Box<dyn Send + Sync>)>,
    /// What is read before the socket's own bytes.
    early: Bytes,
    is_closed_in_order: bool,
    peer_has_closed: bool,
    pause: Option<Pin<Box<Sleep>>>,
}

impl Leased {
    fn with<T>(
        &mut self,
        act: impl FnOnce(Pin<&mut TcpStream>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        match &mut self.parts {
            Some((stream, _)) => act(Pin::new(stream)),
            None => Poll::Ready(Err(io::ErrorKind::NotConnected.into())),
        }
    }

    /// Once both sides have closed, waits until the peer has all that was written. The socket has a linger of
    /// zero, so letting go of it sooner would drop what is still queued.
    fn poll_delivered(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Some((stream, _)) =
            self.parts.as_ref().filter(|_| self.is_closed_in_order && self.peer_has_closed)
        else {
            return Poll::Ready(Ok(()));
        };
        // A socket has no peer once its last byte has been acknowledged, or it has been reset.
        while stream.peer_addr().is_ok() {
            ready!(self.pause.get_or_insert_with(|| Box::pin(sleep(LOOK_EVERY))).as_mut().poll(cx));
            self.pause = None;
        }
        Poll::Ready(stream.take_error()?.map_or(Ok(()), Err))
    }
}

impl Drop for Leased {
    /// Closing now would reset the peer. So stay open, and within reach of a stop, until it has closed.
    fn drop(&mut self) {
        let parting = self.parts.take().filter(|_| self.is_closed_in_order);
        if let (Some((mut stream, lease)), Ok(runtime)) = (parting, tokio::runtime::Handle::try_current()) {
            runtime.spawn(async move {
                _ = tokio::time::timeout(
                    PARTING_TIMEOUT,
                    tokio::io::copy(&mut stream, &mut tokio::io::sink()),
                )
                .await;
                drop((stream, lease));
            });
        }
    }
}

impl AsyncRead for Leased {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (room, early) = (buffer.remaining(), self.early.len());
        if early > 0 {
            buffer.put_slice(&self.early.split_to(room.min(early)));
            return Poll::Ready(Ok(()));
        }
        ready!(self.with(|stream| stream.poll_read(cx, buffer)))?;
        if room == 0 || buffer.remaining() < room {
            return Poll::Ready(Ok(()));
        }
        self.peer_has_closed = true;
        self.poll_delivered(cx)
    }
}

impl AsyncWrite for Leased {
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
        if !std::mem::replace(&mut self.is_closed_in_order, true) {
            ready!(self.with(|stream| stream.poll_shutdown(cx)))?;
        }
        self.poll_delivered(cx)
    }
}
