//! What tells whether a later write does the work of one that did not succeed.

use url::Url;

use crate::format::{Headers, digest, header};

/// These can differ between a request and its retry, and choose nothing. A name that merely has such a word
/// in it, as `x-booking-date` has, may well choose something. So may an idempotency key.
const RENEWED: &[&str] = &[
    "amz-sdk-request",
    "b3",
    "baggage",
    "connection",
    "content-digest",
    "content-length",
    "content-md5",
    "date",
    "expect",
    "grpc-timeout",
    "host",
    "sentry-trace",
    "signature-input",
    "timestamp",
    "traceparent",
    "tracestate",
    "x-amz-content-sha256",
    "x-amz-date",
    "x-date",
    "x-goog-api-client",
    "x-goog-date",
    "x-ms-date",
    "x-request-timestamp",
    "x-stainless-read-timeout",
    "x-stainless-timeout",
    "x-timestamp",
];
/// So can a header whose name ends with one of these, whoever's prefix it has.
const RENEWED_ENDINGS: &[&str] = &[
    "attempt",
    "invocation-id",
    "nonce",
    "parent-id",
    "request-id",
    "retry-count",
    "signature",
    "spanid",
    "telemetry",
    "trace-context",
    "trace-id",
    "traceid",
];
/// A client leaves these out when it follows a redirect to another server.
const CREDENTIALS: &[&str] = &["authorization", "cookie"];

/// The parts of a write that its other fields do not hold.
#[derive(Clone, Debug, Default)]
pub(super) struct Sameness {
    /// The digest of the headers that a retry would keep. Any of them may name an account.
    pub lasting_headers: String,
    /// The same, for those that it would also send to another server.
    pub travelling_headers: String,
    /// The digest of its body, once its response is on record.
    pub body: Option<String>,
    /// Where a 307 or a 308 has sent it.
    pub redirected_to: Option<Url>,
}

impl Sameness {
    pub fn of(headers: &Headers) -> Self {
        let mut lasting = Vec::new();
        // A client that follows a redirect may name the place that sent it.
        for (name, value) in headers.iter().filter(|(name, _)| !is_renewed(name) && name != "referer") {
            let renewed_from = match name.as_str() {
                // A signed request names its signer first, and is signed again for each attempt.
                "authorization" => value.to_ascii_lowercase().find("signature="),
                "content-type" => value.find("boundary="),
                _ => None,
            };
            lasting.push((name.as_str(), renewed_from.and_then(|at| value.get(..at)).unwrap_or(value)));
        }
        lasting.sort();
        let lasting_headers = digest(format!("{lasting:?}").as_bytes());
        lasting.retain(|(name, _)| !CREDENTIALS.contains(name));
        Self {
            lasting_headers,
            travelling_headers: digest(format!("{lasting:?}").as_bytes()),
            ..Self::default()
        }
    }
}

fn is_renewed(name: &str) -> bool {
    let is_its_ending =
        |ending: &&str| name.strip_suffix(ending).is_some_and(|rest| rest.is_empty() || rest.ends_with('-'));
    RENEWED.contains(&name) || RENEWED_ENDINGS.iter().any(is_its_ending)
}

/// The URL of `request`, which is a method and a URL.
pub(super) fn url_of(request: &str) -> Option<Url> {
    Url::parse(request.split_once(' ')?.1).ok()
}

/// Where the response sends its client with the same method and body, if it does.
pub(super) fn redirect(request: &str, status: Option<u16>, headers: &Headers) -> Option<Url> {
    let location = header(headers, "location").filter(|_| matches!(status, Some(307 | 308)))?;
    url_of(request)?.join(location).ok()
}
