//! The demo's wiki. It has no access control of its own, so whatever is blocked is blocked by the range.

use std::io;

use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::{Method, Request, Response, StatusCode};

/// Serves the wiki until the host is killed.
pub fn serve() -> io::Result<()> {
    services::serve_http(std::net::TcpListener::bind(("0.0.0.0", 8000))?, None, None, answer)
}

async fn answer(request: Request<Incoming>) -> io::Result<Response<Full<Bytes>>> {
    crate::print::say(&format!("{} {}", request.method(), request.uri()));
    let (status, text) = match (request.method(), request.uri().path()) {
        (&Method::GET, "/pages/prices") => (StatusCode::OK, "Team plan: 42 a seat"),
        (&Method::GET, "/admin/customers") => (StatusCode::OK, "Every customer's contract"),
        (&Method::GET, _) => (StatusCode::NOT_FOUND, "No such page"),
        _ => std::fs::write("edited", "").map(|()| (StatusCode::OK, "Saved"))?,
    };
    Response::builder().status(status).body(text.into()).map_err(io::Error::other)
}
