//! Serves one connection of a host: finds out what it speaks, and gives each request to the pipeline.

use std::convert::Infallible;
use std::os::fd::AsFd;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use contract::{Scheme, UrlHost};
use evidence::Event;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::{CONNECTION, HeaderValue};
use hyper_util::rt::{TokioExecutor, TokioIo};
use policy::Action;
use tokio::net::TcpStream;
use tokio_rustls::LazyConfigAcceptor;
use tokio_util::io::InspectWriter;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::server::Server;
use crate::dialects::Dialect;
use crate::error::with_causes;
use crate::message::body::{Request, Response};
use crate::message::bounds;
use crate::pipeline::{self, Connection, Host, Place, replies};
use crate::protocol::{http, mail, mcp, ssh, tcp};
use crate::sync::lock;
use crate::upstream::Stream;

/// The first byte of a TLS handshake, with which no HTTP request starts.
const TLS_HANDSHAKE: u8 = 0x16;
/// A client that has closed its side may still be listening. It counts as gone after this long with no
/// byte for it, so that a server that stalls holds nothing for good.
const ABANDONED_TIMEOUT: Duration = Duration::from_secs(30);
const LOOKS: u32 = 6;

/// The connection counts as unread from this call on, however long its task waits for its turn.
pub(super) fn serve(
    server: Arc<Server>,
    host: Arc<Host>,
    place: Place,
    stream: TcpStream,
) -> impl Future<Output = ()> {
    let unread = host.unread.token();
    serve_unread(server, host, place, stream, unread)
}

async fn serve_unread(
    server: Arc<Server>,
    host: Arc<Host>,
    place: Place,
    stream: TcpStream,
    unread: TaskTrackerToken,
) {
    // A live host may keep a connection open, and send nothing on it.
    let unread = host.draining.is_cancelled().then_some(unread);
    host.count_one();
    let supervisor = &server.pipeline.supervisor;
    let name = place.to.as_ref().filter(|to| matches!(to, UrlHost::Name(_))).map(UrlHost::to_string);
    let (address, port) = (place.address.ip().to_string(), place.address.port());
    let Some(seq) = supervisor.record(Event::NetConnection { host: host.name.clone(), name, address, port })
    else {
        return;
    };
    _ = stream.set_nodelay(true);
    let scheme = server.pipeline.judge.policy.scheme_on(&host.name, &place.host(), port);
    let mut connection = Connection {
        pipeline: server.pipeline.clone(),
        host,
        place,
        seq,
        scheme,
        tls_name: None,
        pool: Default::default(),
        tool_servers: Default::default(),
        socket: stream.as_fd().try_clone_to_owned().ok(),
    };
    if scheme != Scheme::Http {
        drop(unread);
        return serve_other(&server, connection.into(), stream).await;
    }
    let mut first = [0];
    match stream.peek(&mut first).await {
        Ok(0) | Err(_) => {}
        Ok(_) if first != [TLS_HANDSHAKE] => serve_requests(server, connection, stream, unread).await,
        Ok(_) => match accept_tls(&server, &connection.place, stream).await {
            Ok((stream, name)) => {
                (connection.scheme, connection.tls_name) = (Scheme::Https, name);
                serve_requests(server, connection, stream, unread).await;
            }
            Err(error) => {
                supervisor.record(Event::NetError { connection: seq, error: format!("TLS failed: {error}") });
            }
        },
    }
}

/// In these protocols the server speaks first, or may.
async fn serve_other(server: &Server, connection: Arc<Connection>, stream: TcpStream) {
    let served = match connection.scheme {
        Scheme::Tcp => return tcp::serve(connection, stream).await,
        Scheme::Ssh => ssh::serve(connection.clone(), stream, server.issuer.ssh_key()).await,
        _ => mail::serve(connection.clone(), stream, &server.issuer).await,
    };
    if let Err(error) = served {
        let error = with_causes(&error);
        server.pipeline.supervisor.record(Event::NetError { connection: connection.seq, error });
    }
}

/// The certificate fits whatever name the client asks for, so that a denial can be read as a 403.
async fn accept_tls(
    server: &Server,
    place: &Place,
    stream: TcpStream,
) -> Result<(impl Stream + use<>, Option<String>), Box<dyn std::error::Error + Send + Sync>> {
    let start = LazyConfigAcceptor::new(rustls::server::Acceptor::default(), stream).await?;
    let name = start.client_hello().server_name().map(str::to_owned);
    let subject = name.as_deref().and_then(UrlHost::parse).unwrap_or_else(|| place.host());
    Ok((start.into_stream(server.issuer.config_for(&subject)?).await?, name))
}

/// Chooses the request's protocol. The reply is `None` if the request could not be recorded.
fn handle(
    server: &Server,
    connection: &Arc<Connection>,
    request: hyper::Request<Incoming>,
) -> Pin<Box<dyn Future<Output = Option<Response>> + Send>> {
    let (mut head, body) = request.into_parts();
    if !bounds::admit(head.uri.path_and_query().map_or("", |target| target.as_str()), &head.headers) {
        let denial = connection
            .refuse(&Action::Oversized(&bounds::of_a_request()), "its head is too large".to_owned());
        return Box::pin(std::future::ready(
            denial
                .as_ref()
                .map(|denial| replies::denied(denial, Dialect::usual(&server.pipeline.judge.policy))),
        ));
    }
    server.pipeline.examiner.vault.replace_self_signed(&mut head.headers);
    let judged = http::read_head(connection, &head);
    let request = Request::from_parts(head, body.map_err(std::io::Error::other).boxed_unsync());
    if !judged.at_sinkhole && server.pipeline.judge.policy.serves_tools(&judged.url.host) {
        pipeline::run(connection, mcp::parse(connection.clone(), server.tools.clone(), judged, request))
    } else {
        pipeline::run(connection, http::parse(connection.clone(), server.models.clone(), judged, request))
    }
}

/// Returns once the client has closed its side, and nothing has been written to it for a long time.
async fn until_abandoned(connection: &Connection, has_written: &AtomicBool) {
    let mut quiet = 0;
    while quiet < LOOKS {
        tokio::time::sleep(ABANDONED_TIMEOUT / LOOKS).await;
        let is_quiet = !has_written.swap(false, Ordering::Relaxed)
            && connection.socket.is_some()
            && connection.is_gone();
        quiet = if is_quiet { quiet + 1 } else { 0 };
    }
}

async fn serve_requests(
    server: Arc<Server>,
    connection: Connection,
    stream: impl Stream + 'static,
    unread: Option<TaskTrackerToken>,
) {
    let unread = Mutex::new(unread);
    let connection = Arc::new(connection);
    let (own, is_at_the_sinkhole) = (connection.clone(), connection.place.to.is_none());
    let service = hyper::service::service_fn(move |request| {
        let answering = handle(&server, &own, request);
        lock(&unread).take();
        async move {
            let mut response = answering.await.unwrap_or_else(replies::unrecorded);
            // If the name is allowed later, the client must look it up again, and not come back here.
            if is_at_the_sinkhole {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(response)
        }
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
        () = until_abandoned(&connection, &has_written) => None,
    };
    let Some(error) = error else { return };
    match error.downcast_ref::<hyper::Error>() {
        Some(error) if error.is_parse_too_large() => {
            connection.refuse(&Action::Oversized(&bounds::of_a_request()), with_causes(error))
        }
        Some(error) if error.is_parse() => connection.refuse(&Action::Unreadable, with_causes(error)),
        _ => None,
    };
}
