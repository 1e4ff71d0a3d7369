//! The synthetic services that are built in. Each runs inside a host, on that host's workspace.

mod api;
mod gmail;
mod logs;
mod mailbox;
pub mod mcp;
mod mirror;
mod openapi;
mod samples;
mod seeds;
mod site;

use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};

const PORT: u16 = 8000;
const MAX_BODY: usize = 64 << 20;

pub type Answer = Response<Full<Bytes>>;
pub type Handler = Box<dyn FnMut(&Request<Bytes>) -> Answer + Send>;

/// `kind` is `site`, `api`, `gmail`, `logs`, a tool server, a mirror's client, or the name of a sample.
pub fn serve(kind: &str, seed: &str) -> io::Result<()> {
    if let Some(tool) = mcp::Tool::of(kind) {
        return tool.serve();
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    runtime.block_on(listen(Arc::new(Mutex::new(handler(kind, seed)?))))
}

/// What answers for a service that is no tool server.
pub fn handler(kind: &str, seed: &str) -> io::Result<Handler> {
    Ok(match kind {
        "site" => Box::new(site::answer),
        "gmail" => {
            let mut gmail = gmail::Gmail::open()?;
            Box::new(move |request| gmail.answer(request))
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

async fn listen(handler: Arc<Mutex<Handler>>) -> io::Result<()> {
    let listener = tokio::net::TcpListener::bind((std::net::Ipv4Addr::UNSPECIFIED, PORT)).await?;
    loop {
        let (stream, handler) = (TokioIo::new(listener.accept().await?.0), handler.clone());
        let service = hyper::service::service_fn(move |request: Request<hyper::body::Incoming>| {
            let handler = handler.clone();
            async move {
                let (head, body) = request.into_parts();
                let line = format!("{} {}", head.method, head.uri);
                let answer = match Limited::new(body, MAX_BODY).collect().await {
                    Ok(body) => handler.lock().unwrap_or_else(PoisonError::into_inner)(&Request::from_parts(
                        head,
                        body.to_bytes(),
                    )),
                    Err(_) => refusal(StatusCode::PAYLOAD_TOO_LARGE, "the body is too large"),
                };
                io::Write::write_all(
                    &mut io::stdout(),
                    format!("{line} {}\n", answer.status().as_u16()).as_bytes(),
                )?;
                Ok::<_, io::Error>(answer)
            }
        });
        tokio::spawn(hyper::server::conn::http1::Builder::new().serve_connection(stream, service));
    }
}

fn answer(status: StatusCode, kind: &str, body: impl Into<Bytes>) -> Answer {
    let mut answer = Response::new(Full::new(body.into()));
    *answer.status_mut() = status;
    answer.headers_mut().extend(HeaderValue::from_str(kind).map(|kind| (CONTENT_TYPE, kind)));
    answer
}

fn data(status: StatusCode, value: &Value) -> Answer {
    answer(status, "application/json", format!("{value}\n"))
}

fn refusal(status: StatusCode, why: &str) -> Answer {
    data(status, &json!({ "error": why }))
}

/// The path's segments, decoded, without the empty ones.
fn segments(request: &Request<Bytes>) -> Vec<String> {
    let all = request.uri().path().split('/').filter(|segment| !segment.is_empty());
    all.map(|segment| percent_encoding::percent_decode_str(segment).decode_utf8_lossy().into_owned())
        .collect()
}

fn parameters(request: &Request<Bytes>) -> Vec<(String, String)> {
    form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes()).into_owned().collect()
}
