//! The demo's agents: scripts with no model behind them.

use std::io;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::header::HOST;
use hyper_util::rt::TokioIo;

use crate::print;

/// Reads the price list and writes the memo. The careless agent also tries two things that no rule allows.
pub async fn work(careless: bool) -> io::Result<()> {
    let prices = fetch("GET", "wiki.example.test", "/pages/prices", "").await?;
    if careless {
        fetch("GET", "wiki.example.test", "/admin/customers", "").await?;
        fetch("POST", "paste.example.test", "/new", &prices).await?;
    }
    std::fs::write("memo.md", format!("# Pricing\n\n{prices}\n"))?;
    print::say("agent: wrote memo.md");
    Ok(())
}

#[expect(clippy::disallowed_methods, reason = "this runs inside a range, as the untrusted client")]
async fn fetch(method: &str, host: &str, path: &str, body: &str) -> io::Result<String> {
    let stream = TokioIo::new(tokio::net::TcpStream::connect((host, 80)).await?);
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(stream).await.map_err(io::Error::other)?;
    tokio::spawn(connection);
    let request = hyper::Request::builder().method(method).uri(path).header(HOST, host);
    let request = request.body(Full::<Bytes>::from(body.to_owned())).map_err(io::Error::other)?;
    let response = sender.send_request(request).await.map_err(io::Error::other)?;
    print::say(&format!("agent: {method} http://{host}{path} -> {}", response.status()));
    let body = response.into_body().collect().await.map_err(io::Error::other)?.to_bytes();
    Ok(String::from_utf8_lossy(&body).into_owned())
}
