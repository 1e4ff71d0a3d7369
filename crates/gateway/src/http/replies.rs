//! The answers that the gateway gives in its own name.

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::header::{ALT_SVC, CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};
use policy::{Decision, Reason};
use serde_json::{Value, json};

use super::upstream::SendError;
use super::{AnyBody, restored, whole};
use crate::dial::DialError;
use crate::recording::Recorded;

/// It gives the reason, but neither the rule nor the fix: the contract is not the agent's to read.
pub(super) fn denied(decision: &Decision) -> Response<AnyBody> {
    let status = match decision.reason() {
        // On this status, a client that tried a WebSocket falls back to HTTP at once.
        Reason::UseHttp => StatusCode::UPGRADE_REQUIRED,
        Reason::TooLarge => StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE,
        _ => StatusCode::FORBIDDEN,
    };
    reply(status, decision.reason().code(), decision.detail().unwrap_or(decision.reason().meaning()))
}

/// The cause stays in the evidence, since it can tell of the operator's network.
pub(super) fn failed(error: &SendError) -> Response<AnyBody> {
    match error {
        SendError::Dial(DialError::PrivateAddress) => {
            reply(StatusCode::FORBIDDEN, "private_address", "the name leads to a private address")
        }
        SendError::Dial(DialError::Tls(_)) => {
            reply(StatusCode::BAD_GATEWAY, "upstream_tls", "TLS with the server failed")
        }
        SendError::Oversized | SendError::Unreadable => {
            reply(StatusCode::BAD_GATEWAY, "upstream_unreadable", &error.to_string())
        }
        _ => reply(
            StatusCode::BAD_GATEWAY,
            "upstream_failed",
            "the server could not be reached, or did not answer",
        ),
    }
}

pub(super) fn not_refreshed() -> Response<AnyBody> {
    reply(StatusCode::BAD_GATEWAY, "refresh_failed", "the gateway could not refresh the token")
}

pub(super) fn fixed(own: Option<&(u16, Value)>, retry_after: Option<u64>) -> Response<AnyBody> {
    let usual = (202, json!({ "proofrange": "proposed", "message": Reason::Proposed.meaning() }));
    let (status, body) = own.unwrap_or(&usual);
    let mut response = match body {
        Value::Null => Response::new(whole("")),
        Value::String(text) => scripted("text/plain; charset=utf-8", text.clone().into()),
        data => scripted("application/json", format!("{data}\n").into()),
    };
    *response.status_mut() = StatusCode::from_u16(*status).unwrap_or(StatusCode::ACCEPTED);
    response
        .headers_mut()
        .extend(retry_after.map(|seconds| (hyper::header::RETRY_AFTER, HeaderValue::from(seconds))));
    response
}

pub(super) fn scripted(content_type: &'static str, body: Bytes) -> Response<AnyBody> {
    let mut response = Response::new(whole(body));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub(super) fn replayed(recorded: &Recorded, body: Vec<u8>) -> Option<Response<AnyBody>> {
    let (mut headers, trailers) = (restored(&recorded.headers), restored(&recorded.trailers));
    super::headers::strip_hop_by_hop(&mut headers);
    headers.remove(ALT_SVC);
    let mut response = Response::new(match trailers.is_empty() {
        true => whole(body),
        false => whole(body).with_trailers(std::future::ready(Some(Ok(trailers)))).boxed_unsync(),
    });
    (*response.status_mut(), *response.headers_mut()) =
        (StatusCode::from_u16(recorded.status).ok()?, headers);
    Some(response)
}

pub(super) fn unrecorded() -> Response<AnyBody> {
    reply(
        StatusCode::SERVICE_UNAVAILABLE,
        "evidence_failed",
        "the request could not be recorded, so it was not sent",
    )
}

fn reply(status: StatusCode, reason: &'static str, message: &str) -> Response<AnyBody> {
    let error =
        if status == StatusCode::FORBIDDEN { "blocked by Proofrange" } else { "Proofrange gateway error" };
    let body = json!({ "error": error, "reason": reason, "message": message });
    let mut response = scripted("application/json", format!("{body}\n").into());
    *response.status_mut() = status;
    response.headers_mut().insert("proofrange-reason", HeaderValue::from_static(reason));
    response
}
