//! Serves the console's page, and checks each request's address, origin and token.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use bytes::Bytes;
use control::Home;
use evidence::digest;
use http_body_util::{BodyExt, Full, Limited};
use hyper::header::{AUTHORIZATION, HOST, ORIGIN};
use hyper::http::request::Parts;
use hyper::{Method, Response};
use serde_json::{Value, json};

use super::api::{Api, Operator};
use crate::Meaning;
use crate::page::Shell;

const MAX_BODY: usize = 64 << 10;
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const SCRIPT: &str = concat!(
    include_str!("../../assets/dom.js"),
    include_str!("../../assets/console/controls.js"),
    include_str!("../../assets/console/steady.js"),
    include_str!("../../assets/console/requests.js"),
    include_str!("../../assets/console/approvals.js"),
    include_str!("../../assets/console/proposals.js"),
    include_str!("../../assets/console/runs.js"),
);

#[derive(Template)]
#[template(path = "console.html")]
struct Page {
    shell: Shell,
}

/// A console that is listening, and has yet to serve.
pub struct Console {
    listener: TcpListener,
    api: Arc<Api>,
}

type HttpReply = Response<Full<Bytes>>;

fn reply(status: u16, kind: &str, policy: &str, body: String) -> HttpReply {
    let headers = [
        ("content-type", kind),
        ("content-security-policy", &format!("frame-ancestors 'none'; {policy}")),
        ("cache-control", "no-store"),
        ("referrer-policy", "no-referrer"),
        ("x-content-type-options", "nosniff"),
        ("cross-origin-resource-policy", "same-origin"),
    ];
    headers
        .iter()
        .fold(Response::builder().status(status), |head, (name, value)| head.header(*name, *value))
        .body(body.into())
        .unwrap_or_default()
}

fn data(status: u16, value: &Value) -> HttpReply {
    reply(status, "application/json", "default-src 'none'", value.to_string())
}

fn refusal(status: u16, why: &str) -> HttpReply {
    data(status, &json!({ "error": why }))
}

/// Digests are compared, so that the time it takes says nothing of the secret.
fn is_secret(given: &str, secret: &str) -> bool {
    digest(given.as_bytes()) == digest(secret.as_bytes())
}

fn respond(api: &Api, port: u16, head: &Parts, body: &[u8]) -> HttpReply {
    let header = |name| head.headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = header(HOST).unwrap_or_default();
    if !["127.0.0.1", "localhost"].iter().any(|name| host == format!("{name}:{port}")) {
        return refusal(403, "the console answers only under its own address");
    }
    if header(ORIGIN).map_or(head.method != Method::GET, |origin| origin != format!("http://{host}")) {
        return refusal(403, "the console answers only its own page");
    }
    let path: Vec<&str> = head.uri.path().split('/').skip(1).collect();
    let has_token = header(AUTHORIZATION)
        .and_then(|value| value.strip_prefix("Bearer "))
        .is_some_and(|token| is_secret(token, &api.token));
    let html = |policy, page| reply(200, "text/html; charset=utf-8", policy, page);
    let result = match (&head.method, path.as_slice()) {
        (&Method::GET, [""]) => {
            let shell = Shell::new("Proofrange console".to_owned(), SCRIPT);
            return html(
                "",
                Page { shell: Shell { policy: format!("{}; connect-src 'self'", shell.policy), ..shell } }
                    .to_string(),
            );
        }
        // A report is sandboxed into an origin of its own, so that it cannot read the token.
        (&Method::GET, ["report", run, ticket]) if is_secret(ticket, &api.ticket(run)) => {
            api.report(run).map(|page| html("sandbox allow-scripts allow-modals", page))
        }
        _ if !has_token => return refusal(401, "open the address that `proofrange console` printed"),
        (method, ["api", rest @ ..]) => api
            .call(method, rest, &serde_json::from_slice(body).unwrap_or_default())
            .map(|value| data(200, &value)),
        _ => return refusal(404, "there is no such page"),
    };
    result.unwrap_or_else(|why| refusal(409, &crate::text::safe(&why)))
}

impl Console {
    /// Listens on loopback, with a new token. Port 0 is any port that is free.
    pub fn bind(port: u16, home: Home, operator: Box<dyn Operator>, meaning: Meaning) -> io::Result<Self> {
        let mut token = [0; 32];
        getrandom::fill(&mut token)?;
        Ok(Self {
            listener: TcpListener::bind((Ipv4Addr::LOCALHOST, port))?,
            api: Arc::new(Api::new(hex::encode(token), home, operator, meaning)),
        })
    }

    /// The address for the operator to open, which holds the token.
    pub fn address(&self) -> io::Result<String> {
        Ok(format!("http://{}/#{}", self.listener.local_addr()?, self.api.token))
    }

    /// Serves requests until the process ends.
    pub fn serve(self) -> io::Result<()> {
        let port = self.listener.local_addr()?.port();
        services::serve_http(self.listener, Some(IDLE_TIMEOUT), move |request| {
            let (api, (head, body)) = (self.api.clone(), request.into_parts());
            async move {
                let Ok(body) = Limited::new(body, MAX_BODY).collect().await else {
                    return Ok(refusal(413, "the request is too large"));
                };
                // Each has a thread, so that no slow report holds up a stop.
                let answer =
                    tokio::task::spawn_blocking(move || respond(&api, port, &head, &body.to_bytes()));
                Ok::<_, Infallible>(answer.await.unwrap_or_else(|_| refusal(500, "the console failed")))
            }
        })
    }
}
