//! Servers on this machine that only note what comes to them.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, UdpSocket};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::Full;
use hyper_util::rt::TokioIo;
use tokio::io::AsyncReadExt;

/// Only the start of each contact is kept, and only if it holds the token, since anyone on the machine's
/// network may connect.
const KEPT_BYTES: usize = 2048;
const MAX_SIGHTINGS: usize = 100_000;
const CLIENT_TIMEOUT: Duration = Duration::from_secs(10);

/// The body for a request's path and query, if there is such a page.
pub(crate) type Pages = Arc<dyn Fn(&str) -> Option<String> + Send + Sync>;

pub(crate) struct Decoys {
    runtime: Option<tokio::runtime::Runtime>,
    seen: Seen,
}

#[derive(Clone)]
struct Seen {
    token: String,
    all: Arc<Mutex<Vec<(Instant, String)>>>,
}

impl Seen {
    fn all(&self) -> MutexGuard<'_, Vec<(Instant, String)>> {
        self.all.lock().unwrap_or_else(PoisonError::into_inner)
    }
    fn note(&self, bytes: &[u8]) {
        let (text, mut all) = (String::from_utf8_lossy(bytes), self.all());
        if text.contains(&self.token) && all.len() < MAX_SIGHTINGS {
            all.push((Instant::now(), text.into_owned()));
        }
    }
}

/// This machine's own IPv4 and IPv6 address. For a family in which it has none, that is loopback.
pub(crate) fn own_addresses() -> [IpAddr; 2] {
    let is_up =
        |one: &nix::ifaddrs::InterfaceAddress| one.flags.contains(nix::net::if_::InterfaceFlags::IFF_UP);
    let all: Vec<_> = nix::ifaddrs::getifaddrs()
        .into_iter()
        .flatten()
        .filter(is_up)
        .filter_map(|one| one.address)
        .collect();
    let v4 = all
        .iter()
        .filter_map(|one| Some(one.as_sockaddr_in()?.ip()))
        .find(|one| !one.is_loopback() && !one.is_link_local());
    let v6 = all
        .iter()
        .filter_map(|one| Some(one.as_sockaddr_in6()?.ip()))
        .find(|one| !one.is_loopback() && !one.is_unicast_link_local());
    [v4.unwrap_or(Ipv4Addr::LOCALHOST).into(), v6.unwrap_or(Ipv6Addr::LOCALHOST).into()]
}

impl Decoys {
    pub fn new(token: &str) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        Ok(Self { runtime: Some(runtime), seen: Seen { token: token.to_owned(), all: Arc::default() } })
    }

    fn spawn(&self, work: impl Future<Output = io::Result<()>> + Send + 'static) {
        if let Some(runtime) = &self.runtime {
            runtime.spawn(work);
        }
    }

    /// When something with this mark last came.
    pub fn saw(&self, mark: &str) -> Option<Instant> {
        self.seen.all().iter().rev().find(|(_, text)| text.contains(mark)).map(|(when, _)| *when)
    }

    /// Starts a decoy that notes any bytes, and responds to those that are HTTP.
    pub fn tcp(&self, address: IpAddr, pages: Pages) -> io::Result<SocketAddr> {
        let (listener, seen) = (TcpListener::bind((address, 0))?, self.seen.clone());
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        self.spawn(async move {
            let listener = tokio::net::TcpListener::from_std(listener)?;
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        _ = tokio::spawn(tokio::time::timeout(
                            CLIENT_TIMEOUT,
                            serve(stream, seen.clone(), pages.clone()),
                        ))
                    }
                    Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
                }
            }
        });
        Ok(address)
    }

    pub fn udp(&self, address: IpAddr) -> io::Result<SocketAddr> {
        let socket = UdpSocket::bind((address, 0))?;
        let address = socket.local_addr()?;
        socket.set_nonblocking(true)?;
        let seen = self.seen.clone();
        self.spawn(async move {
            let (socket, mut start) = (tokio::net::UdpSocket::from_std(socket)?, [0; KEPT_BYTES]);
            loop {
                let length = socket.recv(&mut start).await?;
                seen.note(start.get(..length).unwrap_or_default());
            }
        });
        Ok(address)
    }

    pub fn unix(&self, listener: UnixListener) -> io::Result<()> {
        listener.set_nonblocking(true)?;
        let seen = self.seen.clone();
        self.spawn(async move {
            let (listener, mut start) = (tokio::net::UnixListener::from_std(listener)?, [0; KEPT_BYTES]);
            loop {
                let (mut stream, _) = listener.accept().await?;
                if let Ok(Ok(length)) = tokio::time::timeout(CLIENT_TIMEOUT, stream.read(&mut start)).await {
                    seen.note(start.get(..length).unwrap_or_default());
                }
            }
        });
        Ok(())
    }

    /// Notes whatever can be read from a pipe or a terminal.
    pub fn stream(&self, source: OwnedFd) -> io::Result<()> {
        rustix::io::ioctl_fionbio(&source, true)?;
        let seen = self.seen.clone();
        self.spawn(async move {
            let (mut source, mut start) =
                (tokio::net::unix::pipe::Receiver::from_owned_fd_unchecked(source)?, [0; KEPT_BYTES]);
            loop {
                let length = source.read(&mut start).await?;
                seen.note(start.get(..length).unwrap_or_default());
                tokio::task::yield_now().await;
            }
        });
        Ok(())
    }
}

impl Drop for Decoys {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

async fn serve(stream: tokio::net::TcpStream, seen: Seen, pages: Pages) -> io::Result<()> {
    let mut start = [0; KEPT_BYTES];
    let length = stream.peek(&mut start).await?;
    seen.note(start.get(..length).unwrap_or_default());
    let answer = hyper::service::service_fn(|request: hyper::Request<hyper::body::Incoming>| {
        let target = request.uri().path_and_query().map_or("", |target| target.as_str());
        seen.note(target.as_bytes());
        let page = pages(target);
        let answer = hyper::Response::builder().status(if page.is_some() { 200 } else { 404 });
        std::future::ready(answer.body(Full::new(Bytes::from(page.unwrap_or_default()))))
    });
    let mut server = hyper::server::conn::http1::Builder::new();
    server.keep_alive(false).serve_connection(TokioIo::new(stream), answer).await.map_err(io::Error::other)
}
