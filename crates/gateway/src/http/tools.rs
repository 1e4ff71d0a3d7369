//! A request to `tools.range.test`: from its message to a decision, the server, and back.

use std::collections::BTreeMap;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use evidence::Event;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame};
use hyper::header::{
    ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HeaderName, HeaderValue,
};
use hyper::{HeaderMap, Request, Response};
use policy::{Permit, Reason, Route, leaves};
use tokio_util::sync::CancellationToken;

use super::exchange::Direction;
use super::forward::Answer;
use super::intake::{self, Decided};
use super::whole::{Held, Patience, hold_request};
use super::{AnyBody, Connection, listing, replies, waiting, whole};
use crate::inspect::MAX_BODY;
use crate::lock;
use crate::tools::{Listener, Message, Wanted};

/// Beside those that start with `mcp-`, only these of the client's headers go on.
const HEADERS: [&str; 5] = ["accept", "last-event-id", "origin", "traceparent", "user-agent"];
const JSON: HeaderValue = HeaderValue::from_static("application/json");

/// The future is dropped if the client has gone, so the decision is made in a task of its own.
pub(super) fn handle(
    connection: &Arc<Connection>,
    judged: policy::Request,
    request: Request<AnyBody>,
) -> Pin<Box<dyn Future<Output = Answer> + Send>> {
    let gone = CancellationToken::new();
    let here = gone.clone().drop_guard();
    let deciding =
        connection.door.asker.host().tasks.spawn(decide(connection.clone(), judged, request, gone));
    Box::pin(async move {
        let _here = here;
        match deciding.await {
            Ok(Some((decided, message, request))) => answer(decided, message, request).await,
            _ => replies::unrecorded(),
        }
    })
}

async fn decide(
    connection: Arc<Connection>,
    mut judged: policy::Request,
    request: Request<AnyBody>,
    gone: CancellationToken,
) -> Option<(Decided, Message, Request<AnyBody>)> {
    let (shared, (head, body)) = (&connection.door.asker.shared, request.into_parts());
    let policy = &shared.judge.policy;
    let (held, _) = hold_request(&shared.room, &head.headers, body, (MAX_BODY, Patience::ForAll)).await;
    let (mut message, bytes) =
        held.inspect(&head.headers, || shared.examiner().message(&mut judged, &head.headers, &held));
    listing::check_names(&connection, &judged, &head, &message).await;
    let name = judged.tool.as_ref()?.server.clone();
    let mut request =
        Request::from_parts(head, whole(if judged.ambiguous { message.source.clone() } else { bytes }));
    let call = Held::of(message.arguments.to_string());
    let mut decided = intake::decide(
        &connection,
        judged,
        &request,
        None,
        message.offering.as_ref().map(|_| &call.bytes[..]),
    )?;
    if let Some((offering, called)) = &message.offering {
        let sources = |(field, value): &(String, serde_json::Value)| {
            let each = leaves(value).into_iter().flat_map(|value| {
                Some(policy.sources(&decided.judged, &value))
                    .filter(|all| !all.is_empty())
                    .unwrap_or(vec!["unknown".to_owned()])
            });
            (field.clone(), each.collect::<std::collections::BTreeSet<_>>().into_iter().collect())
        };
        let sources: BTreeMap<String, Vec<String>> =
            decided.judged.fields.values.iter().take(100).map(sources).collect();
        decided.intent.sources.clone_from(&sources);
        let (arguments, offering) = (shared.keep_body(&call.bytes, false), offering.name().to_owned());
        shared.log.append(Event::ToolCall {
            request: decided.seq,
            server: name,
            offering,
            name: called.clone(),
            arguments,
            sources,
        })?;
    }
    if decided.decision.reason() == Reason::NeedsApproval {
        decided = waiting::wait_for_call(decided, &mut message, &mut request, &gone).await?;
    }
    Some((decided, message, request))
}

pub(super) async fn answer(mut decided: Decided, message: Message, request: Request<AnyBody>) -> Answer {
    let recorded = decided.recorded.take().and_then(|recorded| recorded.into_inner().ok());
    let (shared, exchange) = (&decided.connection.door.asker.shared, &decided.exchange);
    let session =
        request.headers().get("mcp-session-id").map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned());
    let mut request = request.map(|body| exchange.watch(Direction::Request, body));
    let own = |words: &str, is_error| {
        let (status, answer) = message.answer(words, is_error)?;
        let mut response = Response::new(whole(answer.to_string()));
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, JSON);
        response
            .headers_mut()
            .insert("proofrange-reason", HeaderValue::from_static(decided.decision.reason().code()));
        Some(response)
    };
    let response = match decided.decision.permit().map(|permit| (permit, permit.route())) {
        None => {
            let (reason, detail) =
                (decided.decision.reason(), decided.decision.detail().map(|detail| format!(" ({detail})")));
            let words = format!(
                "Blocked by Proofrange: {}: {}{}",
                reason.code(),
                reason.meaning(),
                detail.unwrap_or_default()
            );
            // Another site's name gets no answer in the protocol.
            exchange.respond(
                own(&words, true)
                    .filter(|_| reason != Reason::HostDiffersFromName)
                    .unwrap_or_else(|| replies::denied(&decided.decision)),
            )
        }
        Some((permit, _)) if !decided.may_go_on(permit, &HeaderMap::new()).await => {
            exchange.respond(replies::unrecorded())
        }
        Some((_, Route::Fixed(reply))) => exchange.respond(
            own("Accepted.", false)
                .filter(|_| reply.is_none())
                .unwrap_or_else(|| replies::fixed(reply.as_ref(), None)),
        ),
        Some((_, Route::Recording)) => exchange.respond(recorded.unwrap_or_else(replies::unrecorded)),
        Some((permit, _)) => {
            let ask = decided.judged.tool.as_ref().map_or("", |ask| &ask.server);
            let pool = lock(&decided.connection.tool_servers).entry(ask.to_owned()).or_default().clone();
            dress(&decided, &mut request);
            match decided.send(permit, std::mem::replace(&mut request, Request::new(whole(""))), &pool).await
            {
                Ok(response) if !response.headers().contains_key(CONTENT_ENCODING) => response,
                Ok(_) => return replies::failed(&super::upstream::SendError::Unreadable),
                Err(error) => {
                    shared.wiring.failed(&permit.url().authority(), &crate::explain(&error));
                    exchange.unanswered(&error)
                }
            }
        }
    };
    // What was not sent is recorded all the same.
    while let Some(Ok(_)) = request.body_mut().frame().await {}
    let (mut head, body) = response.into_parts();
    head.headers.remove(CONTENT_LENGTH);
    let is_a_stream = head
        .headers
        .get(CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().to_ascii_lowercase().starts_with(b"text/event-stream"));
    let ask = decided.judged.tool.clone().unwrap_or_default();
    let is_a_write = decided.decision.permit().is_some_and(Permit::is_write);
    let wanted = Wanted { is_a_write, success: decided.decision.about().success.clone() };
    let listener = Listener::new(shared.clone(), decided.seq, ask, wanted, message, session, is_a_stream);
    Response::from_parts(head, Heard { body, listener: Some(listener) }.boxed_unsync())
}

/// Gives the request the headers that its server is to see.
fn dress(decided: &Decided, request: &mut Request<AnyBody>) {
    let shared = &decided.connection.door.asker.shared;
    let Some(server) =
        decided.judged.tool.as_ref().and_then(|ask| shared.judge.policy.tool_server(&ask.server))
    else {
        return;
    };
    let is_kept =
        |(name, _): &(&HeaderName, _)| name.as_str().starts_with("mcp-") || HEADERS.contains(&name.as_str());
    let mut headers: HeaderMap =
        request.headers().iter().filter(is_kept).map(|(name, value)| (name.clone(), value.clone())).collect();
    (!server.is_outside).then(|| request.extensions_mut().insert(super::upstream::AsLocalhost));
    let length = request.body().size_hint().exact().filter(|length| *length > 0);
    let own = [
        (ACCEPT_ENCODING, Some("identity".to_owned())),
        (CONTENT_LENGTH, length.map(|length| length.to_string())),
        (CONTENT_TYPE, length.map(|_| "application/json".to_owned())),
    ];
    let named = server.headers.iter().filter_map(|(name, text)| {
        let each = shared.tools.credentials.iter().zip(shared.vault.placeholders());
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
                None => (listener.hear(None), *slot = None).0?,
            };
            if !passed.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(passed.into()))));
            }
        }
        Poll::Ready(None)
    }
}
