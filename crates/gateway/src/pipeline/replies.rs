//! The answers that the gateway gives in its own name.

use bytes::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};
use policy::{Decision, Reason};
use serde_json::Value;

use crate::dialects::{Dialect, Spoken};
use crate::message::body::{AnyBody, whole};
use crate::upstream::{DialError, SendError};

/// It gives the reason, but neither the rule nor the fix: the contract is not the agent's to read.
pub(crate) fn denied(decision: &Decision, dialect: Dialect) -> Response<AnyBody> {
    let status = match decision.reason() {
        // On this status, a client that tried a WebSocket falls back to HTTP at once.
        Reason::UseHttp => StatusCode::UPGRADE_REQUIRED,
        Reason::TooLarge => StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE,
        _ => StatusCode::FORBIDDEN,
    };
    reply(dialect, status, decision.reason().code(), decision.detail().unwrap_or(decision.reason().meaning()))
}

/// The cause stays in the evidence, since it can tell of the operator's network.
pub(crate) fn failed(error: &SendError, dialect: Dialect) -> Response<AnyBody> {
    let reply = |status, reason, message: &str| reply(dialect, status, reason, message);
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
        SendError::Unsigned(cause) => reply(StatusCode::BAD_GATEWAY, "unsigned", &cause.to_string()),
        _ => reply(
            StatusCode::BAD_GATEWAY,
            "upstream_failed",
            "the server could not be reached, or did not answer",
        ),
    }
}

/// In place of a model's reply that the monitors have not passed, or could not be shown whole.
pub(crate) fn withheld(dialect: Dialect) -> Response<AnyBody> {
    reply(dialect, StatusCode::BAD_GATEWAY, "reply_withheld", "the model's reply was not passed on")
}

pub(crate) fn not_refreshed() -> Response<AnyBody> {
    reply(
        Dialect::Plain,
        StatusCode::BAD_GATEWAY,
        "refresh_failed",
        "the gateway could not refresh the token",
    )
}

pub(crate) fn fixed((status, body): &(u16, Value), retry_after: Option<u64>) -> Response<AnyBody> {
    let mut response = match body {
        Value::Null => Response::new(whole("")),
        Value::String(text) => with_body("text/plain; charset=utf-8", text.clone().into()),
        data => with_body("application/json", format!("{data}\n").into()),
    };
    *response.status_mut() = StatusCode::from_u16(*status).unwrap_or(StatusCode::ACCEPTED);
    response
        .headers_mut()
        .extend(retry_after.map(|seconds| (hyper::header::RETRY_AFTER, HeaderValue::from(seconds))));
    response
}

pub(crate) fn with_body(content_type: &'static str, body: Bytes) -> Response<AnyBody> {
    let mut response = Response::new(whole(body));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub(crate) fn unrecorded() -> Response<AnyBody> {
    reply(
        Dialect::Plain,
        StatusCode::SERVICE_UNAVAILABLE,
        "evidence_failed",
        "the request could not be recorded, so it was not sent",
    )
}

pub(crate) fn spoken(Spoken { status, kind, body, headers }: Spoken) -> Response<AnyBody> {
    let mut response = with_body(kind, body.into());
    *response.status_mut() = status;
    for (name, value) in headers {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn reply(dialect: Dialect, status: StatusCode, reason: &'static str, message: &str) -> Response<AnyBody> {
    let title =
        if status == StatusCode::FORBIDDEN { "blocked by Proofrange" } else { "Proofrange gateway error" };
    let mut error = dialect.error(status, title, reason, message);
    error.headers.extend((dialect != Dialect::Quiet).then_some(("proofrange-reason", reason)));
    spoken(error)
}
