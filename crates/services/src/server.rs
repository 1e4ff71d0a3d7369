//! Picks a built-in service by its kind, and serves it.

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::{Request, StatusCode};

use crate::http::{FullResponse, refusal};
use crate::listen::serve_http;
use crate::{api, feed, gmail, logs, mcp, mirror, recorded, samples, sheets, site};

const PORT: u16 = 8000;

const MAX_BODY: usize = 64 << 20;

/// A service, as a function from a request to its response.
pub type Handler = Box<dyn FnMut(&Request<Bytes>) -> FullResponse + Send>;

/// Serves until the host is killed. `kind` is a service's own name, a tool server, a mirror's
/// client, or the name of a sample. `seed` picks the synthetic records.
pub fn serve(kind: &str, seed: &str) -> io::Result<()> {
    if let Some(tool) = mcp::Tool::of(kind) {
        return tool.serve();
    }
    let handler = Arc::new(Mutex::new(handler(kind, seed)?));
    let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, PORT))?;
    serve_http(listener, None, None, move |request| answer(handler.clone(), request))
}

/// Opens a service that is no tool server, on the files of the current folder.
pub fn handler(kind: &str, seed: &str) -> io::Result<Handler> {
    Ok(match kind {
        "site" => Box::new(site::answer),
        "gmail" => {
            let mut gmail = gmail::Gmail::open()?;
            Box::new(move |request| gmail.answer(request))
        }
        "feed" => {
            let mut feed = feed::Feed::open()?;
            Box::new(move |request| feed.answer(request))
        }
        "recorded" => {
            let mut recorded = recorded::Recorded::open()?;
            Box::new(move |request| recorded.answer(request))
        }
        "sheets" => {
            let mut sheets = sheets::Sheets::open()?;
            Box::new(move |request| sheets.answer(request))
        }
        "logs" => {
            let logs = logs::Logs::open()?;
            Box::new(move |request| logs.answer(request))
        }
        _ if let Some(client) = contract::Client::ALL.into_iter().find(|one| one.name() == kind) => {
            let mut mirror = mirror::Mirror::open(client)?;
            Box::new(move |request| mirror.answer(request))
        }
        _ => {
            let mut api = api::Api::open(samples::collections(kind, seed)?)?;
            Box::new(move |request| api.answer(request))
        }
    })
}

async fn answer(handler: Arc<Mutex<Handler>>, request: Request<Incoming>) -> io::Result<FullResponse> {
    let (head, body) = request.into_parts();
    let line = format!("{} {}", head.method, head.uri);
    let answer = match Limited::new(body, MAX_BODY).collect().await {
        Ok(body) => {
            let request = Request::from_parts(head, body.to_bytes());
            handler.lock().unwrap_or_else(PoisonError::into_inner)(&request)
        }
        Err(_) => refusal(StatusCode::PAYLOAD_TOO_LARGE, "the body is too large"),
    };
    io::stdout().write_all(format!("{line} {}\n", answer.status().as_u16()).as_bytes())?;
    Ok(answer)
}
