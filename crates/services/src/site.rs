//! A static site.

use std::path::PathBuf;

use bytes::Bytes;
use hyper::header::{HeaderValue, LOCATION};
use hyper::{Method, Request, StatusCode};

use crate::http::{self, FullResponse};

pub(crate) fn answer(request: &Request<Bytes>) -> FullResponse {
    let plain = |status: StatusCode| http::response(status, "text/plain", format!("{status}\n"));
    if ![Method::GET, Method::HEAD].contains(request.method()) {
        return plain(StatusCode::METHOD_NOT_ALLOWED);
    }
    let segments = http::segments(request);
    if segments.iter().any(|segment| segment == ".." || segment.contains('/')) {
        return plain(StatusCode::NOT_FOUND);
    }
    let path: PathBuf = ["."].into_iter().chain(segments.iter().map(String::as_str)).collect();
    // Without the slash, the links of its index would lead to the folder above.
    if path.is_dir() && !request.uri().path().ends_with('/') {
        let mut moved = plain(StatusCode::MOVED_PERMANENTLY);
        moved
            .headers_mut()
            .extend(HeaderValue::from_str(&format!("{}/", request.uri().path())).map(|to| (LOCATION, to)));
        return moved;
    }
    let choices = [path.clone(), path.join("index.html"), path.with_added_extension("html")];
    let Some((bytes, file)) = choices.iter().find_map(|file| Some((std::fs::read(file).ok()?, file))) else {
        return plain(StatusCode::NOT_FOUND);
    };
    let kind = mime_guess::from_path(file).first_or_octet_stream();
    let charset =
        if kind.type_() == "text" && str::from_utf8(&bytes).is_ok() { "; charset=utf-8" } else { "" };
    http::response(StatusCode::OK, &format!("{kind}{charset}"), bytes)
}
