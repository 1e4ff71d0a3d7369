//! Turns a permit into a stream on which requests can be written.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use contract::Scheme;
use hyper::header::HeaderValue;
use policy::{Permit, Route};

use super::line::{DIAL_TIMEOUT, Dial, DialError, Stream, Way};
use super::trust::{Offer, Trust};

pub(crate) struct Connector {
    dialler: Arc<dyn Dial>,
    trust: Trust,
    has_no_writes: AtomicBool,
}

pub(crate) struct Connected {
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

impl Connector {
    pub fn new(dialler: Arc<dyn Dial>, trust: Trust) -> Self {
        Self { dialler, trust, has_no_writes: AtomicBool::new(false) }
    }

    /// From now on no write that has a permit already goes outside.
    pub fn end_writes(&self) {
        self.has_no_writes.store(true, Ordering::SeqCst);
    }

    pub fn lets_through(&self, permit: &Permit) -> bool {
        !(permit.is_outside() && permit.is_write() && self.has_no_writes.load(Ordering::SeqCst))
    }

    pub async fn connect(&self, permit: &Permit, offer_http2: bool) -> Result<Connected, DialError> {
        let connecting = self.dial_and_secure(permit, offer_http2);
        if permit.is_outside() {
            tokio::time::timeout(DIAL_TIMEOUT, connecting).await.map_err(|_| DialError::Timeout)?
        } else {
            // Services start side by side, so one that calls another may have to wait long for it.
            connecting.await
        }
    }

    /// Starts TLS with a mail server.
    pub async fn start_tls(
        &self,
        stream: Box<dyn Stream>,
        permit: &Permit,
    ) -> Result<Box<dyn Stream>, DialError> {
        Ok(self.trust.secure(stream, &permit.url().host, ca_of(permit), Offer::Nothing).await?.0)
    }

    async fn dial_and_secure(&self, permit: &Permit, offer_http2: bool) -> Result<Connected, DialError> {
        let (stream, way) = self.dialler.dial(permit).await?.into_stream()?;
        let scheme = scheme_of(permit);
        let speech = match (way, scheme) {
            (Way::Decoy, _) => Speech::Agreed { http2: false },
            (Way::Proxy(credentials), _) => {
                Speech::Proxied(credentials.map(HeaderValue::try_from).transpose().map_err(io::Error::other)?)
            }
            (Way::Server | Way::Tunnel(_), Scheme::Https) => {
                let offer = if offer_http2 { Offer::EitherHttp } else { Offer::Http1 };
                let (stream, http2) =
                    self.trust.secure(stream, &permit.url().host, ca_of(permit), offer).await?;
                return Ok(Connected { stream, speech: Speech::Agreed { http2 } });
            }
            (Way::Server | Way::Tunnel(_), Scheme::Smtps | Scheme::Imaps) => {
                let stream = self.start_tls(stream, permit).await?;
                return Ok(Connected { stream, speech: Speech::Agreed { http2: false } });
            }
            (Way::Server | Way::Tunnel(_), _) => Speech::Cleartext,
        };
        Ok(Connected { stream, speech })
    }
}

/// What the server itself speaks.
fn scheme_of(permit: &Permit) -> Scheme {
    match permit.route() {
        Route::Upstream(upstream) if !upstream.url.is_a_stream() => upstream.url.endpoint.scheme,
        Route::Upstream(_) | Route::Direct => permit.url().endpoint.scheme,
        _ => Scheme::Http,
    }
}

fn ca_of(permit: &Permit) -> Option<&Path> {
    if let Route::Upstream(upstream) = permit.route() { upstream.ca.as_deref() } else { None }
}
