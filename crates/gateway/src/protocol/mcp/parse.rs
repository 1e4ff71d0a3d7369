//! Reads a request to `tools.range.test` into the form that the policy judges.

use std::sync::Arc;

use bytes::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{HeaderMap, Method};

use super::listing;
use super::memory::Memory;
use super::message::{MAX_DISPATCHERS, Message};
use super::request::{ToolRequest, Tools};
use crate::inspect::Examiner;
use crate::message::body::{MAX_BODY, Request, whole};
use crate::message::buffer::{Buffered, Wait, buffer_request};
use crate::pipeline::{Connection, Parsed};

/// Reads the whole message. `judged` has been read from the head.
pub(crate) async fn parse(
    connection: Arc<Connection>,
    tools: Tools,
    mut judged: policy::Request,
    request: Request,
) -> (Parsed, ToolRequest) {
    let (pipeline, (head, body)) = (&connection.pipeline, request.into_parts());
    let (body, _) = buffer_request(&pipeline.room, &head.headers, body, (MAX_BODY, Wait::ForAll)).await;
    let read = || read_message(&pipeline.examiner, &tools.memory, &mut judged, &head.headers, &body);
    let (message, bytes) = body.inspect(&head.headers, read);
    listing::check_names(&connection, &tools, &judged, &head.headers, &message).await;
    // What cannot be read is recorded as it came.
    let bytes = if judged.ambiguous { message.source.clone() } else { bytes };
    let arguments = message.offering.as_ref().map(|_| message.arguments.to_string().into());
    let parsed = Parsed { judged, version: Some(head.version), body: arguments, shape: None };
    (parsed, ToolRequest { tools, message, request: Request::from_parts(head, whole(bytes)) })
}

/// Tells `judged` all that the message holds. Gives the message, and the bytes that would be forwarded.
pub(crate) fn read_message(
    examiner: &Examiner,
    memory: &Memory,
    judged: &mut policy::Request,
    headers: &HeaderMap,
    body: &Buffered,
) -> (Message, Bytes) {
    let server = judged.url.path().trim_matches('/').to_lowercase();
    let message = match Examiner::plain(judged, headers, body) {
        None => Message::default(),
        Some(plain) if judged.method == Method::POST.as_str() => {
            Message::read(&plain, headers, examiner.policy.tool_server(&server))
        }
        Some(plain) if plain.is_empty() && ["GET", "DELETE"].contains(&judged.method.as_str()) => {
            Message::default()
        }
        Some(_) => Message::read(&[], headers, None),
    };
    judged.ambiguous |= message.flaw.is_some() && !body.is_cut_short;
    if message.has_too_many_dispatchers {
        judged.unreadable = Some(format!("more than {MAX_DISPATCHERS} dispatchers lie around the call"));
    }
    (judged.is_cut_short, judged.websocket) = (body.is_cut_short, false);
    let bytes = message.bytes();
    if !bytes.is_empty() {
        let json = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        examiner.inspector.body(judged, &json, &Buffered::of(bytes.clone()), true);
    }
    let ask = memory.ask(&server, &message);
    let values = message.arguments.as_object().cloned().unwrap_or_default().into_iter().collect();
    judged.fields = policy::Fields { values, are_partial: false };
    // The client's own placeholders are swapped for no tool server.
    (judged.url.target, judged.placeholders) = (ask.path(), Vec::new());
    judged.tool = Some(ask);
    (Message { source: body.bytes.clone(), ..message }, bytes)
}
