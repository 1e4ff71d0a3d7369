//! Accepts a guard's clients, finds out whose each request is, and gives it to the pipeline.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use contract::{Scheme, TOOLS_HOST, ToolRules, UrlHost};
use evidence::Event;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::{AUTHORIZATION, HOST, HeaderValue, ORIGIN, WWW_AUTHENTICATE};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use hyper_util::rt::{TokioExecutor, TokioIo};
use percent_encoding::percent_decode;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::clients::{Client, Clients, Run};
use super::sessions::Sessions;
use crate::link::front::{Admitted, FrontSettings, Gauges, RUN_HEADER, TASK_HEADER};
use crate::message::body::{Request, Response};
use crate::message::bounds;
use crate::net::Server;
use crate::pipeline::{self, Connection, Place, replies};
use crate::protocol::{http, mcp};
use crate::sync::lock;
use crate::upstream::Stream;

const MAX_CONNECTIONS: usize = 16_384;
/// A connection that has shown no client's token is closed after this long.
const STRANGERS_TIME: Duration = Duration::from_secs(10);
const PAUSE_WHEN_FULL: Duration = Duration::from_millis(50);
const SWEEP_EVERY: Duration = Duration::from_secs(60);
/// Beside those that start with `mcp-` or `content-`, only these of a client's headers are read and recorded.
const HEADERS: [&str; 5] = ["accept", "last-event-id", "traceparent", "transfer-encoding", "user-agent"];

pub(crate) struct Front {
    server: Arc<Server>,
    clients: Clients,
    sessions: Sessions,
    tls: Option<TlsAcceptor>,
    connections: TaskTracker,
    /// Has a token for each call until its answer has ended.
    calls: TaskTracker,
    closing: CancellationToken,
    strangers: AtomicU64,
}

/// One connection to the front.
struct Visit {
    peer: SocketAddr,
    socket: OwnedFd,
    /// The run that its last request was of, and the pipeline's view of it for that run.
    last: Mutex<Option<(Arc<Run>, Arc<Connection>)>>,
}

type Answer = Pin<Box<dyn Future<Output = Response> + Send>>;

impl Front {
    /// Call it inside the runtime.
    pub fn open(
        server: Arc<Server>,
        settings: FrontSettings,
    ) -> Result<Arc<Self>, Box<dyn std::error::Error>> {
        let tls = settings.tls.map(|tls| tls.config()).transpose();
        let tls = tls.map_err(|error| format!("its certificate and its key cannot be used: {error}"))?;
        let listener = TcpListener::from_std(server.pipeline.supervisor.front_listener()?)?;
        let (clients, connections, calls, closing, strangers) = Default::default();
        let (sessions, tls) = (Sessions::new()?, tls.map(Into::into));
        let front = Arc::new(Self { server, clients, sessions, tls, connections, calls, closing, strangers });
        front.clients.admit(settings.clients);
        tokio::spawn(front.closing.clone().run_until_cancelled_owned(front.clone().accept(listener)));
        tokio::spawn(front.clone().sweep());
        Ok(front)
    }

    /// Each later message is judged by these rules. A call that is under way goes on.
    pub fn reload(&self, rules: ToolRules, clients: Vec<Admitted>) {
        let rulebook = self.server.pipeline.judge.policy.replace_tool_rules(rules);
        if self.server.tools.memory.take_anew(&rulebook) {
            self.clients.forget_trusted_values();
        }
        self.clients.admit(clients);
    }

    /// From now on it takes no more calls. The result is ready once those that it has taken have ended.
    pub fn close(&self) -> impl Future<Output = ()> {
        self.closing.cancel();
        self.calls.close();
        self.calls.wait()
    }

    async fn sweep(self: Arc<Self>) {
        loop {
            tokio::time::sleep(SWEEP_EVERY).await;
            self.clients.forget_idle_runs();
        }
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        loop {
            match listener.accept().await {
                Ok((stream, peer)) if self.connections.len() < MAX_CONNECTIONS => {
                    self.connections.spawn(self.clone().serve(stream, peer));
                }
                // Whoever can reach the port can use its descriptors up, and must not end the guard by that.
                _ => tokio::time::sleep(PAUSE_WHEN_FULL).await,
            }
        }
    }

    async fn serve(self: Arc<Self>, stream: TcpStream, peer: SocketAddr) {
        _ = stream.set_nodelay(true);
        let Ok(socket) = stream.as_fd().try_clone_to_owned() else { return };
        let visit = Arc::new(Visit { peer, socket, last: Mutex::default() });
        let served = async {
            match &self.tls {
                Some(tls) => self.serve_requests(&visit, tls.accept(stream).await.ok()?).await,
                None => self.serve_requests(&visit, stream).await,
            }
        };
        let is_a_stranger = async {
            tokio::time::sleep(STRANGERS_TIME).await;
            lock(&visit.last).is_none()
        };
        tokio::select! {
            _ = served => {}
            true = is_a_stranger => {}
        }
    }

    async fn serve_requests(
        self: &Arc<Self>,
        visit: &Arc<Visit>,
        stream: impl Stream + 'static,
    ) -> Option<()> {
        let (front, visit) = (self.clone(), visit.clone());
        let service = hyper::service::service_fn(move |request| {
            let answering = front.answer(&visit, request);
            async move { Ok::<_, Infallible>(answering.await) }
        });
        let mut builder = hyper_util::server::conn::auto::Builder::new(TokioExecutor::new());
        builder.http1().max_headers(bounds::MAX_HEADERS).max_buf_size(bounds::MAX_PARSED);
        builder.http2().max_header_list_size(bounds::MAX_PARSED as u32);
        builder.serve_connection(TokioIo::new(stream), service).await.ok()
    }

    fn answer(self: &Arc<Self>, visit: &Visit, request: hyper::Request<Incoming>) -> Answer {
        let (mut head, body) = request.into_parts();
        let (client, task) = match self.admit(&mut head) {
            Ok(admitted) => admitted,
            Err(own) => return Box::pin(std::future::ready(*own)),
        };
        let name = head.headers.remove(RUN_HEADER);
        let run = client.run(&self.server, name.as_ref().map_or(&[], HeaderValue::as_bytes), &task);
        let Some(connection) = visit.connection_for(&client, &run) else {
            return Box::pin(std::future::ready(replies::unrecorded()));
        };
        let call = (head.method == Method::POST).then(|| self.calls.token());
        as_from_a_host(&mut head);
        let judged = http::read_head(&connection, &head);
        // These are for the evidence alone. No server gets them, so the policy need not search them.
        let stated = HeaderValue::from_bytes(task.replace(char::is_control, " ").as_bytes()).ok();
        for (header, value) in [(RUN_HEADER, name), (TASK_HEADER, stated.filter(|own| !own.is_empty()))] {
            value.map(|value| head.headers.insert(header, value));
        }
        let request = Request::from_parts(head, body.map_err(std::io::Error::other).boxed_unsync());
        let parse = mcp::parse(connection.clone(), run.tools.clone(), judged, request);
        let (answering, front) = (pipeline::run(&connection, parse), self.clone());
        Box::pin(async move {
            let mut response = answering.await.unwrap_or_else(replies::unrecorded);
            front.sessions.add_tag(&client.host.name, response.headers_mut());
            response.map(|body| body.map_frame(move |frame| (&call, frame).1).boxed_unsync())
        })
    }

    /// Gives the request's client and its task, or else the front's own answer.
    fn admit(&self, head: &mut Parts) -> Result<(Arc<Client>, String), Box<Response>> {
        let refuse = |status, why: &str| {
            let mut response = replies::with_body("text/plain", format!("{why}\n").into());
            *response.status_mut() = status;
            Box::new(response)
        };
        if self.closing.is_cancelled() || self.server.pipeline.judge.spent().stopped {
            return Err(refuse(StatusCode::SERVICE_UNAVAILABLE, "the guard is ending"));
        }
        let token = head.headers.get(AUTHORIZATION).and_then(|value| {
            let (scheme, token) = value.as_bytes().split_at_checked("bearer ".len())?;
            scheme.eq_ignore_ascii_case(b"bearer ").then_some(token.trim_ascii())
        });
        // A tool server may have either name, so a client that speaks MCP is not answered here.
        let is_for_a_server = head.method != Method::GET || head.headers.contains_key("mcp-session-id");
        if let Some(readout) = self.readout(head.uri.path()).filter(|_| !is_for_a_server) {
            return Err(readout.into());
        }
        let Some((client, fixed)) = token.and_then(|token| self.clients.with_token(token)) else {
            self.strangers.fetch_add(1, Ordering::Relaxed);
            let mut response = refuse(StatusCode::UNAUTHORIZED, "this takes a client's bearer token");
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            return Err(response);
        };
        if head.headers.contains_key(ORIGIN) {
            return Err(refuse(StatusCode::FORBIDDEN, "no web page may call a guard"));
        }
        if !bounds::admit(head.uri.path(), &head.headers) {
            return Err(refuse(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, &bounds::of_a_request()));
        }
        if self.sessions.take_tag_off(&client.host.name, &mut head.headers).is_err() {
            return Err(refuse(StatusCode::NOT_FOUND, "there is no such session"));
        }
        let stated =
            head.headers.get(TASK_HEADER).map(|task| percent_decode(task.as_bytes()).decode_utf8_lossy());
        Ok((client, fixed.or(stated.map(String::from)).unwrap_or_default()))
    }

    fn readout(&self, path: &str) -> Option<Response> {
        let pipeline = &self.server.pipeline;
        let ask = || {
            pipeline.supervisor.readout(Gauges {
                connections: self.connections.len(),
                runs: self.clients.count_runs(),
                waiting: pipeline.approvals.pending().len(),
                strangers: self.strangers.load(Ordering::Relaxed),
            })
        };
        match path {
            "/health" => Some(replies::with_body("application/json", ask()?.health.into())),
            "/metrics" => Some(replies::with_body("text/plain; version=0.0.4", ask()?.metrics.into())),
            _ => None,
        }
    }
}

/// Makes the head what an agent in a range would have sent.
fn as_from_a_host(head: &mut Parts) {
    let is_kept =
        |name: &str| name.starts_with("mcp-") || name.starts_with("content-") || HEADERS.contains(&name);
    let kept = head.headers.iter().filter(|(name, _)| is_kept(name.as_str()));
    head.headers = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
    head.headers.insert(HOST, HeaderValue::from_static(TOOLS_HOST));
    head.uri = head.uri.path().parse().unwrap_or_default();
}

impl Visit {
    /// `None` if the connection could not be recorded.
    fn connection_for(&self, client: &Client, run: &Arc<Run>) -> Option<Arc<Connection>> {
        let last = &mut *lock(&self.last);
        let (seq, tool_servers) = match last {
            Some((own, connection)) if Arc::ptr_eq(own, run) => return Some(connection.clone()),
            Some((_, known)) if Arc::ptr_eq(&known.host, &client.host) => {
                (known.seq, lock(&known.tool_servers).clone())
            }
            _ => {
                let (host, address, port) =
                    (client.host.name.clone(), self.peer.ip().to_string(), self.peer.port());
                let event = Event::NetConnection { host, name: None, address, port };
                (run.pipeline.supervisor.record(event)?, Default::default())
            }
        };
        let connection = Arc::new(Connection {
            pipeline: run.pipeline.clone(),
            host: client.host.clone(),
            place: Place { address: SocketAddr::new(self.peer.ip(), 80), to: UrlHost::parse(TOOLS_HOST) },
            seq,
            scheme: Scheme::Http,
            tls_name: None,
            pool: Default::default(),
            tool_servers: tool_servers.into(),
            socket: self.socket.try_clone().ok(),
        });
        *last = Some((run.clone(), connection.clone()));
        Some(connection)
    }
}
