//! Connections by way of the operator's own proxy.
//!
//! The dialler opens a tunnel itself, and relays its bytes. Whoever held the socket to the proxy could ask
//! it for any place.

use bytes::Bytes;
use contract::{Scheme, Url};
use http_body_util::Empty;
use hyper::header::{HOST, PROXY_AUTHORIZATION};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::net::UnixStream;
use tokio_util::task::AbortOnDropHandle;

use super::connect::{Private, reach};
use super::wires::Wires;
use crate::error::with_causes;
use crate::upstream::{DialError, Line, Stream, Trust, Way};

/// The proxies that this process's environment names.
pub(super) struct Proxies {
    matcher: Matcher,
    trust: Trust,
}

impl Proxies {
    pub fn new(trust: Trust) -> Self {
        Self { matcher: Matcher::from_env(), trust }
    }

    pub fn for_url(&self, url: &Url) -> Option<Intercept> {
        // Raw TCP takes a tunnel, as TLS does.
        let scheme = if url.is_a_stream() { Scheme::Https } else { url.endpoint.scheme };
        self.matcher.intercept(&format!("{scheme}://{}/", url.authority()).parse().ok()?)
    }

    pub async fn dial(&self, wires: &Wires, proxy: &Intercept, to: &Url) -> Result<Line, DialError> {
        let url =
            Url::parse(&proxy.uri().to_string()).map_err(|cause| DialError::Proxy(cause.to_string()))?;
        let reached = reach(wires, &url, Private::Allowed).await;
        let (stream, listed) = reached.map_err(|error| DialError::Proxy(error.to_string()))?;
        let mut stream: Box<dyn Stream> = Box::new(stream);
        if url.endpoint.scheme == Scheme::Https {
            (stream, _) = self.trust.secure(stream, &url.host, None, false).await?;
        }
        let way = if to.endpoint.scheme == Scheme::Http {
            Way::Proxy(proxy.basic_auth().map(|credentials| credentials.as_bytes().to_vec()))
        } else {
            stream = open_tunnel(stream, proxy, to).await?;
            Way::Server
        };
        let (mut near, far) = UnixStream::pair()?;
        let relay = tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut stream).await });
        Ok(Line {
            socket: far.into_std()?.into(),
            way,
            lease: Box::new((AbortOnDropHandle::new(relay), listed)),
        })
    }
}

async fn open_tunnel(
    stream: Box<dyn Stream>,
    proxy: &Intercept,
    to: &Url,
) -> Result<Box<dyn Stream>, DialError> {
    let failed = |error: hyper::Error| DialError::Proxy(with_causes(&error));
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.map_err(failed)?;
    tokio::spawn(connection.with_upgrades());
    let authority = format!("{}:{}", to.host, to.endpoint.port);
    let mut request = hyper::Request::connect(&authority).header(HOST, &authority);
    if let Some(credentials) = proxy.basic_auth() {
        request = request.header(PROXY_AUTHORIZATION, credentials);
    }
    let request = request.body(Empty::<Bytes>::new()).map_err(|error| DialError::Proxy(error.to_string()))?;
    let response = sender.send_request(request).await.map_err(failed)?;
    if !response.status().is_success() {
        return Err(DialError::Proxy(format!("it answered {}", response.status())));
    }
    Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await.map_err(failed)?)))
}
