//! Reads headers, and says which of them cross the gateway.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use evidence::Headers;
use hyper::HeaderMap;
use hyper::header::{
    CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, HeaderName, HeaderValue, PROXY_AUTHENTICATE,
    PROXY_AUTHORIZATION, TE, TRANSFER_ENCODING, UPGRADE,
};

/// The headers with which a client asks a server to take a request for another method.
pub const METHOD_OVERRIDES: [&str; 3] = ["x-http-method-override", "x-http-method", "x-method-override"];
/// The headers with which it asks the same of the path.
pub const PATH_OVERRIDES: [&str; 2] = ["x-original-url", "x-rewrite-url"];

/// The comma-separated words of a header, in lower case.
pub(crate) fn tokens<'a>(
    headers: &'a HeaderMap,
    name: &HeaderName,
) -> impl Iterator<Item = String> + use<'a> {
    let words =
        headers.get_all(name).into_iter().flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
    words.map(|word| String::from_utf8_lossy(word.trim_ascii()).to_lowercase())
}

pub(crate) fn is_an_event_stream(headers: &HeaderMap) -> bool {
    tokens(headers, &CONTENT_TYPE).any(|kind| kind.starts_with("text/event-stream"))
}

/// Removes what concerns one connection only. Each side's framing is then hyper's own.
pub(crate) fn strip_hop_by_hop(headers: &mut HeaderMap) {
    let wants_trailers = tokens(headers, &TE).any(|token| token == "trailers");
    if headers.contains_key(TRANSFER_ENCODING) {
        headers.remove(CONTENT_LENGTH);
    }
    let listed: Vec<HeaderName> =
        tokens(headers, &CONNECTION).filter_map(|token| token.parse().ok()).collect();
    let fixed = [CONNECTION, TE, TRANSFER_ENCODING, UPGRADE, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION];
    let old = ["keep-alive", "proxy-connection"].map(HeaderName::from_static);
    for name in listed.into_iter().chain(fixed).chain(old) {
        headers.remove(name);
    }
    if wants_trailers {
        headers.insert(TE, HeaderValue::from_static("trailers"));
    }
}

pub(crate) fn ask_for_websocket(headers: &mut HeaderMap) {
    headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
}

pub(crate) fn recorded(headers: &HeaderMap) -> Headers {
    headers.iter().map(|(name, value)| (name.to_string(), text(value))).collect()
}

pub(crate) fn restored(recorded: &Headers) -> HeaderMap {
    recorded.iter().filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?))).collect()
}

/// To a CGI or WSGI server, an underscore in a header's name is the same as a hyphen.
pub(crate) fn values(headers: &HeaderMap, names: &[&str]) -> Vec<String> {
    let is =
        |name: &str, wanted: &&str| name.bytes().map(|b| if b == b'_' { b'-' } else { b }).eq(wanted.bytes());
    let found = headers.iter().filter(|(name, _)| names.iter().any(|wanted| is(name.as_str(), wanted)));
    found.map(|(_, value)| text(value)).collect()
}

pub(crate) fn text(value: &HeaderValue) -> String {
    String::from_utf8_lossy(value.as_bytes()).into_owned()
}

/// The `user:password` of Basic authentication.
pub(crate) fn basic(value: &HeaderValue) -> Option<String> {
    let (scheme, encoded) = value.to_str().ok()?.split_once(' ')?;
    String::from_utf8(STANDARD.decode(encoded.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?)
        .ok()
}
