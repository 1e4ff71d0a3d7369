//! The console's replies, each with the headers that keep it out of frames, caches and other sites.

use bytes::Bytes;
use http_body_util::Full;
use hyper::Response;
use hyper::header::{HeaderName, HeaderValue};
use hyper::http::request::Parts;
use serde_json::{Value, json};

pub(crate) type Reply = Response<Full<Bytes>>;

fn reply(status: u16, kind: &str, policy: &str, body: String) -> Reply {
    let headers = [
        ("content-type", kind),
        ("content-security-policy", &format!("frame-ancestors 'none'; {policy}")),
        ("cache-control", "no-store"),
        ("referrer-policy", "no-referrer"),
        ("x-content-type-options", "nosniff"),
        ("cross-origin-resource-policy", "same-origin"),
    ];
    headers
        .iter()
        .fold(Response::builder().status(status), |head, (name, value)| head.header(*name, *value))
        .body(body.into())
        .unwrap_or_default()
}

pub(crate) fn page(status: u16, policy: &str, html: String) -> Reply {
    reply(status, "text/html; charset=utf-8", policy, html)
}

pub(crate) fn data(status: u16, value: &Value) -> Reply {
    reply(status, "application/json", "default-src 'none'", value.to_string())
}

pub(crate) fn refusal(status: u16, why: &str) -> Reply {
    data(status, &json!({ "error": report::text::safe(why) }))
}

/// The reply with one more header. A value that no header can hold is left out.
pub(crate) fn with(mut reply: Reply, name: HeaderName, value: &str) -> Reply {
    if let Ok(value) = HeaderValue::from_str(value) {
        reply.headers_mut().append(name, value);
    }
    reply
}

/// A request's header. One that is not text reads as empty.
pub(crate) fn header(head: &Parts, name: HeaderName) -> Option<&str> {
    head.headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// One field of a request's query, or nothing.
pub(crate) fn field(head: &Parts, name: &str) -> String {
    let mut all = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
    all.find(|(own, _)| own == name).map(|(_, value)| value.into_owned()).unwrap_or_default()
}
