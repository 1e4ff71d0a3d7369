//! Reads a client's request into the form that the policy judges.

use contract::{Endpoint, Url, UrlHost};
use hyper::header::{CONNECTION, HOST, TRANSFER_ENCODING, UPGRADE};
use hyper::http::request::Parts;
use hyper::{HeaderMap, Method, Version};

use super::Connection;
use super::headers::tokens;

pub const METHOD_OVERRIDES: [&str; 3] = ["x-http-method-override", "x-http-method", "x-method-override"];
pub const PATH_OVERRIDES: [&str; 2] = ["x-original-url", "x-rewrite-url"];

pub(super) fn read(connection: &Connection, head: &Parts) -> policy::Request {
    let door = &connection.door;
    let hosts = values(&head.headers, &[HOST.as_str()]);
    let codings: Vec<String> = tokens(&head.headers, &TRANSFER_ENCODING).collect();
    let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
    let odd_target = !target.starts_with('/') && (target, &head.method) != ("*", &Method::OPTIONS);
    let ambiguous = hosts.len() > 1 || odd_target || !(codings.is_empty() || codings == ["chunked"]);
    let authority = head.uri.authority().map(ToString::to_string);
    let claims: Vec<String> = authority.into_iter().chain(hosts).chain(connection.tls_name.clone()).collect();
    let claimed = || claims.iter().find_map(|claim| Url::parse(claim).ok()).map(|url| url.host);
    // All the names of a host that packets can reach lead to its own address.
    let station = door.to.as_ref().and_then(|to| door.asker.shared.judge.policy.station_at(to));
    let is_its_name = |claim: &UrlHost| matches!(claim, UrlHost::Name(name) if station.is_some_and(|one| one.names.contains(name)));
    let host =
        station.and_then(|_| claimed()).filter(is_its_name).or_else(|| door.to.clone()).or_else(claimed);
    let host = host.unwrap_or(UrlHost::Address(door.address.ip()));
    let endpoint = Endpoint { scheme: connection.scheme, port: door.address.port() };
    let mut request = policy::Request {
        method: head.method.to_string(),
        claims,
        websocket: head.version == Version::HTTP_11
            && tokens(&head.headers, &CONNECTION).any(|token| token == "upgrade")
            && tokens(&head.headers, &UPGRADE).any(|token| token == "websocket"),
        at_sinkhole: door.to.is_none(),
        ambiguous,
        ..policy::Request::plain("", Url { host, endpoint, target: target.to_owned() })
    };
    door.asker.shared.examiner().head(&mut request, &head.headers);
    request
}

/// To a CGI or WSGI server, an underscore in a header's name is the same as a hyphen.
pub(crate) fn values(headers: &HeaderMap, names: &[&str]) -> Vec<String> {
    let is =
        |name: &str, wanted: &&str| name.bytes().map(|b| if b == b'_' { b'-' } else { b }).eq(wanted.bytes());
    let found = headers.iter().filter(|(name, _)| names.iter().any(|wanted| is(name.as_str(), wanted)));
    found.map(|(_, value)| String::from_utf8_lossy(value.as_bytes()).into_owned()).collect()
}
