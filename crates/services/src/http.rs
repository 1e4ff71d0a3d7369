//! Reads the parts of a request, and builds responses.

use bytes::Bytes;
use http_body_util::Full;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Request, Response, StatusCode};
use serde_json::{Value, json};

/// A response whose body is all in memory.
pub type FullResponse = Response<Full<Bytes>>;

/// The status with which a request is refused, and the reason.
pub(crate) type Refused = (StatusCode, String);

/// A response with the content type `kind`.
pub(crate) fn response(status: StatusCode, kind: &str, body: impl Into<Bytes>) -> FullResponse {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().extend(HeaderValue::from_str(kind).map(|kind| (CONTENT_TYPE, kind)));
    response
}

/// A response that holds JSON.
pub(crate) fn data(status: StatusCode, value: &Value) -> FullResponse {
    response(status, "application/json", crate::digits::written(&format!("{value}\n")))
}

/// A response that holds `{"error": why}`.
pub(crate) fn refusal(status: StatusCode, why: &str) -> FullResponse {
    data(status, &json!({ "error": why }))
}

/// The path's segments, decoded, without the empty ones.
pub(crate) fn segments(request: &Request<Bytes>) -> Vec<String> {
    let all = request.uri().path().split('/').filter(|segment| !segment.is_empty());
    all.map(|segment| percent_encoding::percent_decode_str(segment).decode_utf8_lossy().into_owned())
        .collect()
}

/// The query's names and values, decoded.
pub(crate) fn parameters(request: &Request<Bytes>) -> Vec<(String, String)> {
    form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes()).into_owned().collect()
}

/// The fields of the query, and of a form or a JSON object.
pub(crate) fn fields(request: &Request<Bytes>) -> serde_json::Map<String, Value> {
    let pairs = |bytes: &[u8]| {
        Vec::from_iter(form_urlencoded::parse(bytes).into_owned().map(|(name, text)| (name, text.into())))
    };
    let mut fields = serde_json::from_slice(request.body())
        .unwrap_or_else(|_| serde_json::Map::from_iter(pairs(request.body())));
    fields.extend(pairs(request.uri().query().unwrap_or_default().as_bytes()));
    fields
}

#[cfg(test)]
pub(crate) fn json_of(response: FullResponse) -> Value {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    serde_json::from_slice(&runtime.block_on(http_body_util::BodyExt::collect(response)).unwrap().to_bytes())
        .unwrap()
}
