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
        let (mut parts, mut start) = (Vec::with_capacity(body.len()), 0);
        for (at, length) in
            boundary.into_iter().flat_map(|text| memmem::find_iter(body, text).map(|at| (at, text.len())))
        {
            parts.extend(body.get(start..at).unwrap_or_default());
            parts.push(0);
            start = at + length;
        }
        parts.extend(body.get(start..).unwrap_or_default());
        // The client chooses the boundary, which could stand for a value. The fields decide what it is charged.
        let judged = (&request.method_overrides, &request.path_overrides, &request.fields.values);
        let all = (host, &request.method, request.url.to_string(), judged, evidence::digest(&parts));
        let asked = serde_json::to_vec(&all).unwrap_or_default();
        Self { asked: evidence::digest(&asked), whole: digest(host, request, headers, body, None) }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn asked(boundary: &str, body: &str, amount: u64) -> String {
        let mut request = Request::plain("POST", contract::Url::parse("a.test").unwrap());
        request.fields.values.push(("amount".to_owned(), amount.into()));
        let kind = format!("multipart/form-data; boundary={boundary}").parse().unwrap();
        Digests::of("agent", &request, &HeaderMap::from_iter([(CONTENT_TYPE, kind)]), body.as_bytes()).asked
    }

    #[test]
    fn a_new_boundary_is_the_same_write_unless_it_hides_another_amount() {
        assert_eq!(asked("a", "--a\r\n1\r\n--a--", 1), asked("b", "--b\r\n1\r\n--b--", 1));
        assert_ne!(asked("1", "amount=1", 1), asked("9", "amount=9", 9));
    }
}
