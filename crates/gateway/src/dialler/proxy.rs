//! Connections by way of the operator's own proxy.
//!
//! The dialler opens each tunnel itself, since whoever held the socket before that could ask for any place.

use std::io::Write;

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
use crate::upstream::{DialError, Line, Offer, Stream, Trust, Way};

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
        // All that is not HTTP takes a tunnel, as TLS does.
        let scheme = if url.endpoint.scheme == Scheme::Http { Scheme::Http } else { Scheme::Https };
        self.matcher.intercept(&format!("{scheme}://{}/", url.authority()).parse().ok()?)
    }

    pub async fn dial(&self, wires: &Wires, proxy: &Intercept, to: &Url) -> Result<Line, DialError> {
        let url =
            Url::parse(&proxy.uri().to_string()).map_err(|cause| DialError::Proxy(cause.to_string()))?;
        let reached = reach(wires, &url, Private::Allowed).await;
        let (stream, listed) = reached.map_err(|error| DialError::Proxy(error.to_string()))?;
        if url.endpoint.scheme != Scheme::Https {
            let (stream, way) = way_through(stream, proxy, to).await?;
            return Ok(Line { socket: stream.into_std()?.into(), way, lease: Box::new(listed) });
        }
        // TLS with the proxy cannot be handed over, so its bytes are relayed.
        let (stream, _) = self.trust.secure(Box::new(stream), &url.host, None, Offer::Http1).await?;
        let (stream, way) = way_through(stream, proxy, to).await?;
        let (near, far) = UnixStream::pair()?;
        let far = far.into_std()?;
        let relay = AbortOnDropHandle::new(tokio::spawn(relay(near, far.try_clone()?, stream)));
        Ok(Line { socket: far.into(), way, lease: Box::new((relay, listed)) })
    }
}

async fn relay(mut near: UnixStream, mut far: std::os::unix::net::UnixStream, mut proxy: Box<dyn Stream>) {
    if tokio::io::copy_bidirectional(&mut near, &mut proxy).await.is_err() {
        // A socket that closes with a byte unread resets its peer, which so cannot take a break for an end.
        _ = far.write(&[0]);
    }
}

/// Opens a tunnel, unless the request is plain HTTP, which the proxy takes as it is.
async fn way_through<S: Stream + 'static>(
    stream: S,
    proxy: &Intercept,
    to: &Url,
) -> Result<(S, Way), DialError> {
    if to.endpoint.scheme == Scheme::Http {
        return Ok((
            stream,
            Way::Proxy(proxy.basic_auth().map(|credentials| credentials.as_bytes().to_vec())),
        ));
    }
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
    let tunnel = hyper::upgrade::on(response).await.map_err(failed)?.downcast::<TokioIo<S>>();
    let tunnel = tunnel.map_err(|_| DialError::Proxy("its tunnel cannot be taken over".to_owned()))?;
    Ok((tunnel.io.into_inner(), Way::Tunnel(tunnel.read_buf.into())))
}
