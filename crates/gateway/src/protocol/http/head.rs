//! Reads the head of a client's request into the form that the policy judges.

use contract::{Endpoint, Url, UrlHost};
use hyper::header::{CONNECTION, HOST, TRANSFER_ENCODING, UPGRADE};
use hyper::http::request::Parts;
use hyper::{Method, Version};

use crate::message::headers::{tokens, values};
use crate::pipeline::Connection;

pub(crate) fn read_head(connection: &Connection, head: &Parts) -> policy::Request {
    let (place, examiner) = (&connection.place, &connection.pipeline.examiner);
    let hosts = values(&head.headers, &[HOST.as_str()]);
    let codings: Vec<String> = tokens(&head.headers, &TRANSFER_ENCODING).collect();
    let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
    let odd_target = !target.starts_with('/') && (target, &head.method) != ("*", &Method::OPTIONS);
    let ambiguous = hosts.len() > 1 || odd_target || !(codings.is_empty() || codings == ["chunked"]);
    let authority = head.uri.authority().map(ToString::to_string);
    let claims: Vec<String> = authority.into_iter().chain(hosts).chain(connection.tls_name.clone()).collect();
    let claimed = || claims.iter().find_map(|claim| Url::parse(claim).ok()).map(|url| url.host);
    // All the names of a host that packets can reach lead to its own address.
    let station = place.to.as_ref().and_then(|to| examiner.policy.station_at(to));
    let is_its_name = |claim: &UrlHost| matches!(claim, UrlHost::Name(name) if station.is_some_and(|one| one.names.contains(name)));
    let host =
        station.and_then(|_| claimed()).filter(is_its_name).or_else(|| place.to.clone()).or_else(claimed);
    let host = host.unwrap_or(UrlHost::Address(place.address.ip()));
    let endpoint = Endpoint { scheme: connection.scheme, port: place.address.port() };
    let mut request = policy::Request {
        method: head.method.to_string(),
        claims,
        websocket: head.version == Version::HTTP_11
            && tokens(&head.headers, &CONNECTION).any(|token| token == "upgrade")
            && tokens(&head.headers, &UPGRADE).any(|token| token == "websocket"),
        at_sinkhole: place.to.is_none(),
        ambiguous,
        ..policy::Request::plain("", Url { host, endpoint, target: target.to_owned() })
    };
    examiner.head(&mut request, &head.headers);
    request
}
