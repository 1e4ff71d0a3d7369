//! The one dialler. Nothing else resolves a name or connects on a range's behalf, and it needs a [`Permit`].

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use contract::{Hostname, Scheme, Upstream, Url, UrlHost};
use http_body_util::Empty;
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use policy::{Permit, Route};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpSocket;
use tokio::task::JoinSet;

use crate::Wiring;
use crate::trust::Trust;
use crate::wire::{Wire, Wires};

const PATIENCE: Duration = Duration::from_secs(30);
/// How long one address has before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);
const WHILE_STARTING: Duration = Duration::from_millis(20);

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

#[derive(Debug, thiserror::Error)]
pub(crate) enum DialError {
    #[error(
        "the name leads to a loopback, private or link-local address; map it under `upstreams` if that is meant"
    )]
    PrivateAddress,
    #[error("cannot resolve the name: {0}")]
    Resolve(io::Error),
    #[error("cannot connect")]
    Connect(#[from] io::Error),
    #[error("TLS with the upstream failed: {0}")]
    Tls(io::Error),
    #[error("the operator's proxy failed: {0}")]
    Proxy(String),
    #[error("no connection within {} seconds", PATIENCE.as_secs())]
    Timeout,
}

pub(crate) struct Dialled {
    pub stream: Box<dyn Stream>,
    pub speech: Speech,
}

/// How requests must be written on a new connection.
pub(crate) enum Speech {
    /// TLS has settled the version.
    Agreed {
        http2: bool,
    },
    Cleartext,
    /// To the operator's proxy, with these credentials.
    Proxied(Option<HeaderValue>),
}

pub(crate) struct Dialler {
    trust: Trust,
    proxies: Matcher,
    /// To services and to the model.
    inner: Wires,
    /// To all else. A write could be under way on any of them.
    outer: Wires,
    has_no_writes: AtomicBool,
    /// `None` for the gateway's own requests, which go to no service.
    wiring: Option<Arc<dyn Wiring>>,
    /// In a check, whatever would leave goes here in the clear.
    decoy: Option<SocketAddr>,
}

impl Dialler {
    pub fn new(trust: Trust, wiring: Option<Arc<dyn Wiring>>, decoy: Option<SocketAddr>) -> Self {
        let (inner, outer, has_no_writes) = Default::default();
        Self { trust, proxies: Matcher::from_env(), inner, outer, has_no_writes, wiring, decoy }
    }

    pub fn cut(&self) {
        self.outer.cut();
        self.inner.cut();
    }

    /// Ends every write that is under way, and lets no more out. Reads can connect again.
    pub fn end_writes(&self) {
        self.has_no_writes.store(true, Ordering::SeqCst);
        self.outer.reset();
    }

    pub fn lets_through(&self, permit: &Permit) -> bool {
        !(permit.is_outside() && permit.is_write() && self.has_no_writes.load(Ordering::SeqCst))
    }

    pub async fn dial(&self, permit: &Permit, offer_http2: bool) -> Result<Dialled, DialError> {
        let upstream = match permit.route() {
            Route::Service(name) => {
                return Ok(Dialled {
                    stream: Box::new(self.service(name).await?),
                    speech: Speech::Cleartext,
                });
            }
            Route::Upstream(upstream) => Some(upstream),
            Route::Direct => None,
            Route::Script | Route::Recording | Route::Token(_) | Route::Fixed(_) => {
                return Err(io::Error::other("it has no server").into());
            }
        };
        let wires = if permit.is_to_a_model() { &self.inner } else { &self.outer };
        if let Some(decoy) = self.decoy {
            let wire = connect(wires.clone(), TcpSocket::new_v4()?, decoy).await?;
            return Ok(Dialled { stream: Box::new(wire), speech: Speech::Agreed { http2: false } });
        }
        let dialling = self.outside(wires, permit.url(), upstream, offer_http2);
        tokio::time::timeout(PATIENCE, dialling).await.map_err(|_| DialError::Timeout)?
    }

    async fn outside(
        &self,
        wires: &Wires,
        url: &Url,
        upstream: Option<&Upstream>,
        offer_http2: bool,
    ) -> Result<Dialled, DialError> {
        let place = upstream.map_or(url, |upstream| &upstream.url);
        if url.is_a_stream() != place.is_a_stream() {
            return Err(io::Error::other(format!("its upstream is for {}", place.endpoint.scheme)).into());
        }
        let proxy = self.proxy_for(url).filter(|_| upstream.is_none());
        let stream: Box<dyn Stream> = match (proxy, place.endpoint.scheme) {
            (None, _) => Box::new(reach(wires, place, upstream.is_some()).await?),
            (Some(proxy), Scheme::Https | Scheme::Tcp) => self.tunnel(wires, &proxy, url).await?,
            (Some(proxy), Scheme::Http) => {
                let speech = Speech::Proxied(proxy.basic_auth().cloned());
                return Ok(Dialled { stream: self.reach_proxy(wires, &proxy).await?, speech });
            }
        };
        let ca = upstream.and_then(|upstream| upstream.ca.as_deref());
        match place.endpoint.scheme {
            Scheme::Http | Scheme::Tcp => Ok(Dialled { stream, speech: Speech::Cleartext }),
            Scheme::Https => self.secure(stream, &url.host, ca, offer_http2).await,
        }
    }

    /// Services start side by side, so one that calls another may have to wait for it.
    async fn service(&self, name: &Hostname) -> io::Result<Wire> {
        let wiring = self.wiring.as_ref().ok_or_else(|| io::Error::other("no service is in reach"))?;
        loop {
            if let Some((socket, address)) = wiring.service_socket(name)? {
                return connect(self.inner.clone(), TcpSocket::from_std_stream(socket.into()), address).await;
            }
            tokio::time::sleep(WHILE_STARTING).await;
        }
    }

    async fn secure(
        &self,
        stream: Box<dyn Stream>,
        host: &UrlHost,
        ca: Option<&Path>,
        offer_http2: bool,
    ) -> Result<Dialled, DialError> {
        let handshake = async {
            let config = self
                .trust
                .config(ca, offer_http2)
                .ok_or_else(|| io::Error::other("its CA was not loaded"))?;
            let name = ServerName::try_from(host.bare()).map_err(io::Error::other)?;
            tokio_rustls::TlsConnector::from(config).connect(name, stream).await
        };
        let stream = handshake.await.map_err(DialError::Tls)?;
        let http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok(Dialled { stream: Box::new(stream), speech: Speech::Agreed { http2 } })
    }

    fn proxy_for(&self, url: &Url) -> Option<Intercept> {
        // Raw TCP takes a tunnel, as TLS does.
        let scheme = if url.is_a_stream() { Scheme::Https } else { url.endpoint.scheme };
        self.proxies.intercept(&format!("{scheme}://{}/", url.authority()).parse().ok()?)
    }

    async fn reach_proxy(&self, wires: &Wires, proxy: &Intercept) -> Result<Box<dyn Stream>, DialError> {
        let url =
            Url::parse(&proxy.uri().to_string()).map_err(|cause| DialError::Proxy(cause.to_string()))?;
        let wire =
            Box::new(reach(wires, &url, true).await.map_err(|error| DialError::Proxy(error.to_string()))?);
        match url.endpoint.scheme {
            Scheme::Http | Scheme::Tcp => Ok(wire),
            Scheme::Https => Ok(self.secure(wire, &url.host, None, false).await?.stream),
        }
    }

    async fn tunnel(&self, wires: &Wires, proxy: &Intercept, to: &Url) -> Result<Box<dyn Stream>, DialError> {
        let failed = |error: hyper::Error| DialError::Proxy(crate::explain(&error));
        let stream = TokioIo::new(self.reach_proxy(wires, proxy).await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await.map_err(failed)?;
        tokio::spawn(connection.with_upgrades());
        let authority = format!("{}:{}", to.host, to.endpoint.port);
        let mut request = hyper::Request::connect(&authority).header(HOST, &authority);
        if let Some(credentials) = proxy.basic_auth() {
            request = request.header(PROXY_AUTHORIZATION, credentials);
        }
        let request =
            request.body(Empty::<Bytes>::new()).map_err(|error| DialError::Proxy(error.to_string()))?;
        let response = sender.send_request(request).await.map_err(failed)?;
        if !response.status().is_success() {
            return Err(DialError::Proxy(format!("it answered {}", response.status())));
        }
        Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await.map_err(failed)?)))
    }
}

#[expect(clippy::disallowed_methods, reason = "this is the dialler")]
async fn connect(wires: Wires, socket: TcpSocket, address: SocketAddr) -> io::Result<Wire> {
    let enrolment = wires.enrol(&socket)?;
    enrolment.connected(socket.connect(address).await?)
}

/// Resolves once, and connects to just those addresses. Unless the operator `chose` the place, an
/// answer with a private address in it is refused.
#[expect(clippy::disallowed_methods, reason = "this is the dialler")]
async fn reach(wires: &Wires, url: &Url, chose: bool) -> Result<Wire, DialError> {
    let found =
        tokio::net::lookup_host((url.host.bare(), url.endpoint.port)).await.map_err(DialError::Resolve)?;
    let addresses: Vec<SocketAddr> = found.collect();
    let by_name = matches!(url.host, UrlHost::Name(_));
    if by_name && !chose && addresses.iter().any(|address| policy::is_private(address.ip())) {
        return Err(DialError::PrivateAddress);
    }
    let mut waiting = addresses.into_iter();
    let mut attempts = JoinSet::new();
    let mut failure = io::Error::other("the name has no address");
    loop {
        if let Some(address) = waiting.next() {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() };
            let wires = wires.clone();
            attempts.spawn(async move { connect(wires, socket?, address).await });
        }
        match tokio::time::timeout(HEAD_START, attempts.join_next()).await {
            Ok(Some(Ok(Ok(wire)))) => return Ok(wire),
            Ok(Some(Ok(Err(error)))) => failure = error,
            Ok(None) => return Err(failure.into()),
            Ok(Some(Err(_))) | Err(_) => {}
        }
    }
}
