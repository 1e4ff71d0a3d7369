//! Tells whether two requests are the same one, sent twice.

use hyper::HeaderMap;
use hyper::header::CONTENT_TYPE;
use memchr::memmem;
use policy::Request;

/// What differs between a request and its retry.
const VOLATILE: &[&str] = &[
    "amz-sdk-invocation-id",
    "amz-sdk-request",
    "baggage",
    "connection",
    "content-length",
    "date",
    "expect",
    "host",
    "idempotency-key",
    "request-id",
    "sentry-trace",
    "traceparent",
    "tracestate",
    "transfer-encoding",
    "x-goog-api-client",
    "x-request-id",
    "x-stainless-retry-count",
    "x-stripe-client-telemetry",
];

/// What a write shares with its retries.
#[derive(Clone)]
pub(crate) struct Digests {
    /// Of what it asks, whatever its headers are, and whatever line parts a multipart body. A client may
    /// renew both, as when it has refreshed its token.
    pub asked: String,
    /// Of all that a server might compare under an idempotency key.
    pub whole: String,
}

impl Digests {
    pub fn of(host: &str, request: &Request, headers: &HeaderMap, body: &[u8]) -> Self {
        let kind = headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
        let boundary = kind.split_once("boundary=").and_then(|(_, rest)| rest.split(';').next());
        let boundary = boundary.map(|text| text.trim().trim_matches('"')).filter(|text| !text.is_empty());
        let mut parts = Vec::new();
        let mut start = 0;
        for (at, length) in
            boundary.into_iter().flat_map(|text| memmem::find_iter(body, text).map(|at| (at, text.len())))
        {
            parts.push(evidence::digest(body.get(start..at).unwrap_or_default()));
            start = at + length;
        }
        parts.push(evidence::digest(body.get(start..).unwrap_or_default()));
        let overrides = (&request.method_overrides, &request.path_overrides);
        let asked =
            serde_json::json!([host, request.method, request.url.to_string(), overrides, parts]).to_string();
        Self { asked: evidence::digest(asked.as_bytes()), whole: digest(host, request, headers, body, None) }
    }
}

/// The same for a request and for its retry, and for no other.
pub(crate) fn digest(
    host: &str,
    request: &Request,
    headers: &HeaderMap,
    body: &[u8],
    trailers: Option<&HeaderMap>,
) -> String {
    let lasting = |headers: &HeaderMap, volatile: &[&str]| {
        let lasting = headers.iter().filter(|(name, _)| !volatile.contains(&name.as_str()));
        let mut lasting: Vec<_> =
            lasting.map(|(name, value)| (name.to_string(), hex::encode(value))).collect();
        lasting.sort_by(|a, b| a.0.cmp(&b.0));
        lasting
    };
    let all = (
        host,
        &request.method,
        request.url.to_string(),
        lasting(headers, VOLATILE),
        evidence::digest(body),
        trailers.map(|trailers| lasting(trailers, &[])),
    );
    evidence::digest(&serde_json::to_vec(&all).unwrap_or_default())
}
