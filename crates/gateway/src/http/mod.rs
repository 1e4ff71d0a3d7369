//! HTTP: from a host's connection, through the decision, to the upstream and back.

pub(crate) mod bounds;
mod checked;
mod exchange;
mod forward;
mod frames;
mod headers;
mod hearing;
mod intake;
mod listing;
mod own;
mod packed;
mod reading;
mod refresh;
mod replies;
mod rest;
mod scrub;
mod stream;
mod tools;
mod upstream;
mod waiting;
mod websocket;
mod whole;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use contract::{Scheme, UrlHost};
use evidence::Event;
pub(crate) use headers::{recorded, restored, strip_hop_by_hop, tokens};
pub(crate) use hearing::as_stated;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::{TokioExecutor, TokioIo};
pub use own::OwnClient;
use policy::Action;
pub(crate) use reading::values;
pub use reading::{METHOD_OVERRIDES, PATH_OVERRIDES};
use rustix::event::{PollFd, PollFlags, Timespec};
use tokio::net::TcpStream;
use tokio_rustls::LazyConfigAcceptor;
use tokio_util::io::InspectWriter;
pub(crate) use whole::Held;

use crate::dial::Stream;
use crate::{Asker, explain};

/// The first byte of a TLS handshake, with which no HTTP request starts.
const TLS_HANDSHAKE: u8 = 0x16;
/// A client that has closed its side may still be listening. It counts as gone after this long with no
/// byte for it, so that a server that stalls holds nothing for good.
const ABANDONED: Duration = Duration::from_secs(30);
const LOOKS: u32 = 6;

type AnyBody = UnsyncBoxBody<Bytes, std::io::Error>;

fn whole(bytes: impl Into<Bytes>) -> AnyBody {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

/// One listener, and what a connection to it is a connection to.
#[derive(Clone)]
pub(crate) struct Door {
    pub asker: Asker,
    pub address: SocketAddr,
    /// `None` at the sinkhole.
    pub to: Option<UrlHost>,
}

/// One connection from a host.
struct Connection {
    door: Door,
    /// Of its `net.connection` event.
    seq: u64,
    scheme: Scheme,
    tls_name: Option<String>,
    upstreams: upstream::Pool,
    /// One connection can lead to several tool servers.
    tool_servers: std::sync::Mutex<std::collections::HashMap<String, Arc<upstream::Pool>>>,
    /// The socket again, to see whether the client has gone.
    socket: Option<Arc<OwnedFd>>,
}

impl Connection {
    /// A client that has closed its side counts as gone, though it could still be listening.
    fn is_gone(&self) -> bool {
        self.socket.as_ref().is_none_or(|socket| {
            rustix::event::poll(&mut [PollFd::new(socket, PollFlags::RDHUP)], Some(&Timespec::default()))
                == Ok(1)
        })
    }

    /// [`Self::is_gone`], for those who must not keep the connection open.
    fn watch_client(self: &Arc<Self>) -> crate::retries::HasLeft {
        let own = Arc::downgrade(self);
        Box::new(move || own.upgrade().is_none_or(|connection| connection.is_gone()))
    }

    /// Records what was sent in place of a request that could be judged.
    fn refuse(&self, action: &Action<'_>, error: String) -> Option<policy::Decision> {
        let (door, connection) = (&self.door, self.seq);
        let (host, target) = (&door.asker.host().name, format!("{}:{}", door.place(), door.address.port()));
        let describe =
            |_: &_, ruling| Event::HttpInvalid { host: host.clone(), connection, target, error, ruling };
        Some(door.asker.shared.judge.decide(host, action, describe)?.0)
    }

    async fn is_abandoned(&self, has_written: &AtomicBool) {
        let mut quiet = 0;
        while quiet < LOOKS {
            tokio::time::sleep(ABANDONED / LOOKS).await;
            let is_quiet =
                !has_written.swap(false, Ordering::Relaxed) && self.socket.is_some() && self.is_gone();
            quiet = if is_quiet { quiet + 1 } else { 0 };
        }
    }
}

impl Door {
    fn place(&self) -> UrlHost {
        self.to.clone().unwrap_or(UrlHost::Address(self.address.ip()))
    }
}

pub(crate) async fn serve(door: Door, stream: TcpStream) {
    let settled = door.asker.host().settled.clone();
    settled.run_until_cancelled(serve_to_the_end(door, stream)).await;
}

async fn serve_to_the_end(door: Door, stream: TcpStream) {
    let log = door.asker.shared.log.clone();
    let name = door.to.as_ref().filter(|to| matches!(to, UrlHost::Name(_))).map(UrlHost::to_string);
    let (host, address, port) =
        (door.asker.host().name.clone(), door.address.ip().to_string(), door.address.port());
    let Some(seq) = log.append(Event::NetConnection { host, name, address, port }) else { return };
    _ = stream.set_nodelay(true);
    let socket = stream.as_fd().try_clone_to_owned().ok().map(Arc::new);
    let connection = |scheme, tls_name| Connection {
        door: door.clone(),
        seq,
        scheme,
        tls_name,
        upstreams: Default::default(),
        tool_servers: Default::default(),
        socket,
    };
    if door.asker.shared.judge.policy.is_a_stream(&door.asker.host().name, &door.place(), port) {
        return stream::serve(connection(Scheme::Tcp, None), stream).await;
    }
    let mut first = [0];
    match stream.peek(&mut first).await {
        Ok(0) | Err(_) => {}
        Ok(_) if first != [TLS_HANDSHAKE] => serve_requests(connection(Scheme::Http, None), stream).await,
        Ok(_) => match accept_tls(&door, stream).await {
            Ok((stream, name)) => serve_requests(connection(Scheme::Https, name), stream).await,
            Err(error) => {
                _ = log.append(Event::NetError { connection: seq, error: format!("TLS failed: {error}") })
            }
        },
    }
}

/// The certificate fits whatever name the client asks for, so that a denial can be read as a 403.
async fn accept_tls(
    door: &Door,
    stream: TcpStream,
) -> Result<(impl Stream + use<>, Option<String>), Box<dyn std::error::Error + Send + Sync>> {
    let start = LazyConfigAcceptor::new(rustls::server::Acceptor::default(), stream).await?;
    let name = start.client_hello().server_name().map(str::to_owned);
    let subject = name.as_deref().and_then(UrlHost::parse).unwrap_or_else(|| door.place());
    Ok((start.into_stream(door.asker.shared.authority.config_for(&subject)?).await?, name))
}

async fn serve_requests(connection: Connection, stream: impl Stream + 'static) {
    let connection = Arc::new(connection);
    let own = connection.clone();
    let service = hyper::service::service_fn(move |request| {
        let target = request.uri().path_and_query().map_or("", |target| target.as_str());
        let answering = if bounds::admit(target, request.headers()) {
            intake::handle(&own, request)
        } else {
            let decision =
                own.refuse(&Action::Oversized(&bounds::of_a_request()), "its head is too large".to_owned());
            Box::pin(std::future::ready(decision.as_ref().map_or_else(replies::unrecorded, replies::denied)))
        };
        async move { Ok::<_, Infallible>(answering.await) }
    });
    let mut builder = hyper_util::server::conn::auto::Builder::new(TokioExecutor::new());
    builder
        .http1()
        .half_close(true)
        .preserve_header_case(true)
        .max_headers(bounds::MAX_HEADERS)
        .max_buf_size(bounds::MAX_PARSED);
    builder.http2().max_header_list_size(bounds::MAX_PARSED as u32);
    let has_written = Arc::new(AtomicBool::new(false));
    let writes = has_written.clone();
    let stream = TokioIo::new(InspectWriter::new(stream, move |_| writes.store(true, Ordering::Relaxed)));
    let error = tokio::select! {
        biased;
        served = builder.serve_connection_with_upgrades(stream, service) => served.err(),
        () = connection.is_abandoned(&has_written) => None,
    };
    let Some(error) = error else { return };
    match error.downcast_ref::<hyper::Error>() {
        Some(error) if error.is_parse_too_large() => {
            connection.refuse(&Action::Oversized(&bounds::of_a_request()), explain(error))
        }
        Some(error) if error.is_parse() => connection.refuse(&Action::Unreadable, explain(error)),
        _ => None,
    };
}
