//! Tells whether two requests are the same one, sent twice.

use hyper::HeaderMap;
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
