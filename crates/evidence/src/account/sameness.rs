//! What tells whether a later write does the work of one that did not succeed.

use url::Url;

use crate::format::{Headers, digest, header};

/// A header with one of these in its name can differ between a request and its retry, and chooses nothing.
const RENEWED: &[&str] = &[
    "attempt",
    "baggage",
    "connection",
    "content-",
    "date",
    "expect",
    "idempoten",
    "invocation-id",
    "nonce",
    "request-id",
    "retry",
    "sdk-request",
    "signature",
    "telemetry",
    "timeout",
    "timestamp",
    "trace",
    "x-goog-api-client",
];

/// The parts of a write that its other fields do not hold.
#[derive(Clone, Debug, Default)]
pub(super) struct Sameness {
    /// The digest of the headers that a retry would keep. Any of them may name an account.
    pub lasting_headers: String,
    /// The digest of its body, once its response is on record.
    pub body: Option<String>,
    /// Where a 307 or a 308 has sent it.
    pub redirected_to: Option<Url>,
}

impl Sameness {
    pub fn of(headers: &Headers) -> Self {
        let mut lasting = Vec::new();
        for (name, value) in headers {
            let is_renewed = |word: &&str| name.starts_with(word) || name.contains(&format!("-{word}"));
            if !RENEWED.iter().any(is_renewed) {
                // A signed request names its signer first, and is signed again for each attempt.
                let signed_from =
                    value.to_ascii_lowercase().find("signature=").filter(|_| name == "authorization");
                lasting.push((name, signed_from.and_then(|at| value.get(..at)).unwrap_or(value)));
            }
        }
        lasting.sort();
        Self { lasting_headers: digest(format!("{lasting:?}").as_bytes()), ..Self::default() }
    }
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
