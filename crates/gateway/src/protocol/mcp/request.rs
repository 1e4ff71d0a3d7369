//! One message to a tool server, as the pipeline sees it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use contract::Verbatim;
use evidence::Event;
use http_body_util::BodyExt;
use hyper::HeaderMap;
use hyper::body::{Body, Frame};
use hyper::header::{
    ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HeaderName, HeaderValue,
};
use policy::{Permit, Policy, Reason, Route, leaves};
use serde_json::Value;

use super::memory::Memory;
use super::message::Message;
use super::replies::Listener;
use crate::approvals::{First, Queue};
use crate::dialects::Dialect;
use crate::message::body::{AnyBody, Request, Response, whole};
use crate::message::buffer::Buffered;
use crate::pipeline::{Decided, Direction, Protocol, Shown, replies};
use crate::simulate::Simulation;
use crate::sync::lock;
use crate::upstream::{AsLocalhost, SendError};

/// Beside those that start with `mcp-`, only these of the client's headers go on.
const HEADERS: [&str; 5] = ["accept", "last-event-id", "origin", "traceparent", "user-agent"];

/// Like its `id`, this only ties the server's answers to one attempt at a call.
const PROGRESS: &str = "progressToken";
const META: &str = "_meta";
/// An event names the sources of no more arguments than this.
const MAX_SOURCES: usize = 100;

/// What all the messages to tool servers share.
#[derive(Clone)]
pub(crate) struct Tools {
    pub memory: Arc<Memory>,
    pub simulation: Arc<Simulation>,
}

pub(crate) struct ToolRequest {
    pub(super) tools: Tools,
    pub(super) message: Message,
    /// Its body is the message, written out again.
    pub(super) request: Request,
}

impl Protocol for ToolRequest {
    type Reply = Response;

    fn headers(&self) -> &HeaderMap {
        self.request.headers()
    }

    fn record(&self, decided: &mut Decided) -> Option<()> {
        let Some((offering, name)) = &self.message.offering else { return Some(()) };
        let pipeline = &decided.connection.pipeline;
        decided.intent.sources = sources(&pipeline.judge.policy, &decided.judged);
        let call = Event::ToolCall {
            request: decided.seq,
            server: decided.judged.tool.as_ref()?.server.clone(),
            offering: offering.name().to_owned(),
            name: name.clone(),
            arguments: pipeline.keep_body(self.message.arguments.to_string().as_bytes(), false),
            sources: decided.intent.sources.clone(),
        };
        pipeline.supervisor.record(call).map(drop)
    }

    /// A retry may renew the message's `id` and `_meta`, as it may some headers.
    fn shown(&self) -> Shown {
        let mut bound = self.message.whole.clone();
        take(&mut bound, "", "id");
        take(&mut bound, "/params", META);
        Shown {
            headers: HeaderMap::new(),
            body: Buffered::of(self.message.bytes()),
            bound: bound.to_string().into(),
        }
    }

    fn become_approved(&mut self, first: First, queue: &Queue) -> Option<()> {
        let shown = queue.read(&first.body)?;
        if shown != self.message.bytes() {
            self.message.whole = as_shown(Verbatim::read(&shown)?, &self.message.whole);
            *self.request.body_mut() = whole(self.message.bytes());
        }
        Some(())
    }

    async fn watch_body(&mut self, decided: &Decided) {
        let body = std::mem::replace(self.request.body_mut(), whole(""));
        *self.request.body_mut() = decided.exchange.watch(Direction::Request, body);
        if decided.decision.permit().is_none() {
            // The denial may have stopped the run and ended the client, and its message must still be on record.
            self.discard_body().await;
        }
    }

    async fn refuse(self, decided: &Decided) -> Response {
        let reason = decided.decision.reason();
        let detail = decided.decision.detail().map(|detail| format!(" ({detail})")).unwrap_or_default();
        let words = format!("Blocked by Proofrange: {}: {}{detail}", reason.code(), reason.meaning());
        // Another site's name gets no answer in the protocol.
        let own = self
            .own_answer(decided, decided.dialect.line(&words), true)
            .filter(|_| reason != Reason::HostDiffersFromName);
        let response = decided
            .exchange
            .respond(own.unwrap_or_else(|| replies::denied(&decided.decision, decided.dialect)));
        let session = self.session();
        self.pass_on(decided, session, response)
    }

    async fn send(mut self, decided: &Decided, permit: &Permit) -> Response {
        let session = self.session();
        let accepted = match permit.route() {
            Route::Fixed(None) => self.own_answer(decided, "Accepted.", false),
            _ => None,
        };
        if let Some(own) = accepted.or_else(|| decided.prepared_response(permit)) {
            self.discard_body().await;
            return self.pass_on(decided, session, decided.exchange.respond(own));
        }
        let server = decided.judged.tool.as_ref().map_or("", |ask| &ask.server);
        let pool = lock(&decided.connection.tool_servers).entry(server.to_owned()).or_default().clone();
        let mut request = std::mem::replace(&mut self.request, Request::new(whole("")));
        set_headers(decided, &self.tools.memory, &mut request);
        let response = match decided.forward(permit, request, &pool).await {
            Ok(response) if response.headers().contains_key(CONTENT_ENCODING) => {
                return replies::failed(&SendError::Unreadable, decided.dialect);
            }
            Ok(response) => response,
            Err(error) => decided.unanswered(permit, &error),
        };
        self.pass_on(decided, session, response)
    }
}

impl ToolRequest {
    fn session(&self) -> Option<String> {
        self.request.headers().get("mcp-session-id").map(crate::message::headers::text)
    }

    /// What is not sent is recorded all the same.
    async fn discard_body(&mut self) {
        while let Some(Ok(_)) = self.request.body_mut().frame().await {}
    }

    /// The gateway's own answer in the protocol. `None` if the message is not one that takes an answer.
    fn own_answer(&self, decided: &Decided, words: &str, is_error: bool) -> Option<Response> {
        let (status, mut answer) = self.message.answer(words, is_error)?;
        // A client refuses a result that lacks the data which the tool's definition promises.
        let tool = decided.judged.tool.as_ref().zip(self.message.offering.as_ref()).filter(|_| !is_error);
        let data = tool.and_then(|(ask, (_, name))| self.tools.memory.blank_result(&ask.server, name));
        if let Some((result, data)) = answer.get_mut("result").and_then(Value::as_object_mut).zip(data) {
            result.insert("structuredContent".to_owned(), data);
        }
        let mut response = replies::with_body("application/json", answer.to_string().into());
        *response.status_mut() = status;
        if decided.dialect != Dialect::Quiet {
            let reason = HeaderValue::from_static(decided.decision.reason().code());
            response.headers_mut().insert("proofrange-reason", reason);
        }
        Some(response)
    }

    /// Each message in the response is read before the client gets it.
    fn pass_on(self, decided: &Decided, session: Option<String>, response: Response) -> Response {
        let (mut head, body) = response.into_parts();
        head.headers.remove(CONTENT_LENGTH);
        let is_a_stream = crate::message::headers::is_an_event_stream(&head.headers);
        let Tools { memory, simulation } = self.tools;
        let listener = Listener::new(decided, memory, simulation, self.message, session, is_a_stream);
        Response::from_parts(head, Heard { body, listener: Some(listener) }.boxed_unsync())
    }
}

/// For each argument, where the values in it come from.
fn sources(policy: &Policy, judged: &policy::Request) -> BTreeMap<String, Vec<String>> {
    let mut sources = BTreeMap::new();
    for (field, value) in judged.fields.values.iter().take(MAX_SOURCES) {
        let mut all = BTreeSet::new();
        for leaf in leaves(value) {
            let known = policy.sources(judged, &leaf);
            all.extend(if known.is_empty() { vec!["unknown".to_owned()] } else { known });
        }
        sources.insert(field.clone(), all.into_iter().collect());
    }
    sources
}

/// The message that was shown, with what ties the server's answers to `retry`.
fn as_shown(mut shown: Verbatim, retry: &Verbatim) -> Verbatim {
    for (holder, key) in [("", "id"), ("/params/_meta", PROGRESS)] {
        let place = format!("{holder}/{key}");
        match (retry.part(&place), shown.pointer_mut(holder)) {
            (Some(own), Some(Value::Object(fields))) => {
                fields.entry(key).or_insert(Value::Null);
                shown.replace(&place, own);
            }
            _ => _ = take(&mut shown, holder, key),
        }
    }
    shown
}

fn take(message: &mut Value, holder: &str, key: &str) -> Option<Value> {
    message.pointer_mut(holder)?.as_object_mut()?.shift_remove(key)
}

/// Gives the request the headers that its server is to see.
fn set_headers(decided: &Decided, tools: &Memory, request: &mut Request) {
    let pipeline = &decided.connection.pipeline;
    let Some(server) =
        decided.judged.tool.as_ref().and_then(|ask| pipeline.judge.policy.tool_server(&ask.server))
    else {
        return;
    };
    let is_kept =
        |(name, _): &(&HeaderName, _)| name.as_str().starts_with("mcp-") || HEADERS.contains(&name.as_str());
    let mut headers: HeaderMap =
        request.headers().iter().filter(is_kept).map(|(name, value)| (name.clone(), value.clone())).collect();
    if !server.is_outside {
        request.extensions_mut().insert(AsLocalhost);
    }
    let length = request.body().size_hint().exact().filter(|length| *length > 0);
    let own = [
        (ACCEPT_ENCODING, Some("identity".to_owned())),
        (CONTENT_LENGTH, length.map(|length| length.to_string())),
        (CONTENT_TYPE, length.map(|_| "application/json".to_owned())),
    ];
    let named = server.headers.iter().filter_map(|(name, text)| {
        let each = tools.credentials.iter().zip(pipeline.examiner.vault.placeholders());
        Some((
            HeaderName::try_from(name).ok()?,
            Some(each.fold(text.clone(), |text, (name, placeholder)| {
                text.replace(&format!("${{{name}}}"), placeholder)
            })),
        ))
    });
    headers.extend(
        own.into_iter()
            .chain(named)
            .filter_map(|(name, text)| Some((name, HeaderValue::try_from(text?).ok()?))),
    );
    (*request.headers_mut(), *request.uri_mut(), *request.version_mut()) =
        (headers, Default::default(), hyper::Version::HTTP_11);
}

struct Heard {
    body: AnyBody,
    /// `None` after the end.
    listener: Option<Listener>,
}

impl Body for Heard {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let Self { body, listener: slot } = self.get_mut();
        while let Some(listener) = slot {
            let passed = match ready!(Pin::new(&mut *body).poll_frame(cx)).transpose()? {
                Some(frame) => listener.hear(Some(frame.data_ref().map_or(&[], |data| data)))?,
                None => {
                    let rest = listener.hear(None);
                    *slot = None;
                    rest?
                }
            };
            if !passed.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(passed.into()))));
            }
        }
        Poll::Ready(None)
    }
}
