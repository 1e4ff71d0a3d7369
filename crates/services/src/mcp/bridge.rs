//! Serves a stdio MCP server over Streamable HTTP, inside that server's own host.
//!
//! As with stdio, each client that shakes hands has a process of its own. The others share one.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use bytes::Bytes;
use contract::Verbatim;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Frame, Incoming};
use hyper::{HeaderMap, Method, Request, Response};

use super::headers::{VERSION, VERSION_IN_BODY};
use super::process::{Inbox, Process};
use super::protocol::{SESSION, error, request_id};
use super::sync::lock;

const MAX_SESSIONS: usize = 256;
const SHARED: usize = 0;
/// The first revision with no handshake.
const STATELESS: &str = "2026-07-28";
const INVALID: i64 = -32_600;
const NO_METHOD: i64 = -32_601;
const BAD_PARAMS: i64 = -32_602;
const MISMATCH: i64 = -32_020;

type HttpResult = hyper::http::Result<Response<BoxBody<Bytes, Infallible>>>;

/// A stream of server-sent events: one message that was read ahead, and then the inbox's.
struct Events(Option<Verbatim>, Inbox);

impl Body for Events {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let next =
            self.0.take().map_or_else(|| self.1.messages.poll_recv(cx), |first| Poll::Ready(Some(first)));
        next.map(|message| {
            message.map(|message| Ok(Frame::data(format!("event: message\ndata: {message}\n\n").into())))
        })
    }
}

struct Bridge {
    command: Vec<String>,
    /// This process starts with the host, and the first client gets it.
    spare: Option<Process>,
    processes: HashMap<usize, Process>,
    sessions: usize,
}

impl Bridge {
    fn process(&mut self, number: usize, may_be_new: bool) -> Option<Process> {
        self.processes.retain(|_, process| !lock(&process.state).has_ended);
        let is_new = may_be_new && !self.processes.contains_key(&number);
        // Many clients leave without ending their sessions. One that comes back is told to begin anew.
        if is_new && self.processes.len() >= MAX_SESSIONS {
            let idle = self
                .processes
                .iter()
                .filter_map(|(number, one)| Some((lock(&one.state).idle_since()?, *number)));
            idle.min().map(|(_, idlest)| self.processes.remove(&idlest));
        }
        if is_new && self.processes.len() < MAX_SESSIONS {
            let process = self.spare.take().or_else(|| Process::start(&self.command, false).ok())?;
            self.processes.insert(number, process);
        }
        self.processes.get(&number).cloned()
    }
}

fn plain(status: u16, message: Option<Verbatim>) -> HttpResult {
    let head = message
        .iter()
        .fold(Response::builder().status(status), |head, _| head.header("content-type", "application/json"));
    head.body(Full::from(message.map(|message| message.to_string()).unwrap_or_default()).boxed())
}

/// What is wrong with a stateless request, as far as HTTP goes.
fn flaw(message: &Verbatim, headers: &HeaderMap, process: &Process) -> Option<(i64, String)> {
    let parts = [VERSION_IN_BODY, "/params/_meta/io.modelcontextprotocol~1clientCapabilities"];
    if parts.iter().any(|part| message.pointer(part).is_none()) {
        return Some((BAD_PARAMS, "`_meta` lacks the revision, or the client's capabilities".to_owned()));
    }
    let mismatch = lock(&process.state).repeated.mismatch(message, headers);
    let handshake = message
        .get("method")
        .filter(|method| *method == "initialize")
        .map(|_| (NO_METHOD, "this revision has no handshake".to_owned()));
    mismatch.map(|name| (MISMATCH, format!("the header {name} does not match the body"))).or(handshake)
}

async fn answer(bridge: Arc<Mutex<Bridge>>, request: Request<Incoming>) -> HttpResult {
    let (head, body) = request.into_parts();
    let message: Option<Verbatim> =
        body.collect().await.ok().and_then(|body| Verbatim::read(&body.to_bytes()));
    let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
    let id = message.as_ref().and_then(request_id);
    let refuse = |status, code, words: &str| plain(status, Some(error(id.clone(), code, words)));
    let is_near = |origin: &str| {
        origin
            .split(['/', ':'])
            .nth(3)
            .is_some_and(|name| ["localhost", "127.0.0.1", contract::TOOLS_HOST].contains(&name))
    };
    let has = |pointer| message.as_ref().and_then(|message| message.pointer(pointer));
    let is_stateless = header(SESSION).is_none()
        && (has(VERSION_IN_BODY).is_some() || header(VERSION).is_some_and(|version| version >= STATELESS));
    let is_a_handshake = !is_stateless && has("/method").is_some_and(|method| method == "initialize");
    let (number, process) = {
        let bridge = &mut *lock(&bridge);
        let number = match header(SESSION) {
            _ if !header("origin").is_none_or(is_near) => {
                return refuse(403, INVALID, "this origin is not allowed");
            }
            _ if is_a_handshake => {
                bridge.sessions += 1;
                bridge.sessions
            }
            Some(id) => id.parse().unwrap_or(usize::MAX),
            None if head.method == Method::POST => SHARED,
            None => return plain(405, None),
        };
        if head.method == Method::DELETE {
            return plain(bridge.processes.remove(&number).map_or(404, |_| 204), None);
        }
        (number, bridge.process(number, is_a_handshake || number == SHARED))
    };
    let Some(process) = process else { return refuse(404, INVALID, "there is no such session") };
    if let Some((code, words)) = message
        .as_ref()
        .filter(|_| is_stateless && id.is_some())
        .and_then(|message| flaw(message, &head.headers, &process))
    {
        return refuse(if code == NO_METHOD { 404 } else { 400 }, code, &words);
    }
    let Some(mut events) = process.send(message, number == SHARED) else { return plain(202, None) };
    // In that revision, some errors have a status.
    let first = if is_stateless { events.messages.recv().await } else { None };
    match first.as_ref().and_then(|first| first.pointer("/error/code")?.as_i64()) {
        Some(NO_METHOD) => plain(404, first),
        Some(INVALID | BAD_PARAMS | -32_022..=MISMATCH) => plain(400, first),
        _ if first.as_ref().is_some_and(|first| first.get("method").is_none()) => plain(200, first),
        _ => {
            let head = Response::builder().header("content-type", "text/event-stream");
            if is_a_handshake { head.header(SESSION, number) } else { head }
                .body(BodyExt::boxed(Events(first, events)))
        }
    }
}

/// Serves the stdio server that `command` starts, until the host is killed.
pub fn serve(command: Vec<String>) -> io::Result<()> {
    let spare = Some(Process::start(&command, true)?);
    let bridge = Arc::new(Mutex::new(Bridge { command, spare, processes: HashMap::new(), sessions: SHARED }));
    let listener = std::net::TcpListener::bind((std::net::Ipv4Addr::LOCALHOST, contract::BRIDGE_PORT))?;
    crate::listen::serve_http(listener, None, None, move |request| answer(bridge.clone(), request))
}
