//! The bounds on a request's or a response's head, which are the same in HTTP/1.1 and HTTP/2.

use hyper::HeaderMap;

pub(crate) const MAX_HEADERS: usize = 1000;
/// The URL's path and query, and the headers' names and values.
const MAX_HEAD: usize = 512 << 10;
/// The `http` crate holds no longer one.
const MAX_URL: usize = u16::MAX as usize - 1;
/// The parsers count framing too, each in its own way. So they are given more, and [`admit`] is exact.
pub(crate) const MAX_PARSED: usize = MAX_HEAD + (64 << 10);

pub(crate) fn admit(url: &str, headers: &HeaderMap) -> bool {
    let size: usize = headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
    url.len() <= MAX_URL && headers.len() <= MAX_HEADERS && url.len() + size <= MAX_HEAD
}

pub(crate) fn of_a_head() -> String {
    format!("a head can have at most {MAX_HEADERS} headers and {}", contract::show_size(MAX_HEAD as u64))
}

pub(crate) fn of_a_request() -> String {
    format!("{}, and a URL at most {MAX_URL} bytes", of_a_head())
}
