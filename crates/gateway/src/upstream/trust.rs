//! Whose certificates the gateway accepts outside.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use contract::UrlHost;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, RootCertStore};
use tokio_rustls::TlsConnector;

use super::line::{DialError, Stream};

/// Certificates in DER form.
pub(crate) type Certificates = Vec<Vec<u8>>;

pub(crate) struct Trust {
    /// For upstreams that name a CA file, which is then the only one that counts.
    named: HashMap<PathBuf, Certificates>,
    /// Gives this machine's own store. That is slow to read, so it is not asked for before it is needed.
    read_system: Box<dyn Fn() -> Certificates + Send + Sync>,
    configs: HashMap<Option<PathBuf>, OnceLock<Result<Configs, rustls::Error>>>,
}

/// What is offered in the handshake.
#[derive(Clone, Copy)]
pub(crate) enum Offer {
    Http1,
    EitherHttp,
    /// A mail server may refuse a client that offers HTTP.
    Nothing,
}

struct Configs {
    plain: Arc<ClientConfig>,
    http1: Arc<ClientConfig>,
    either: Arc<ClientConfig>,
}

impl Configs {
    fn new(certificates: Certificates) -> Result<Self, rustls::Error> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.into_iter().map(Into::into));
        let plain = ClientConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let mut http1 = plain.clone();
        http1.alpn_protocols = vec![b"http/1.1".to_vec()];
        let mut either = http1.clone();
        either.alpn_protocols.insert(0, b"h2".to_vec());
        Ok(Self { plain: plain.into(), http1: http1.into(), either: either.into() })
    }
}

impl Trust {
    pub fn new(
        named: HashMap<PathBuf, Certificates>,
        read_system: impl Fn() -> Certificates + Send + Sync + 'static,
    ) -> Self {
        let files = named.keys().cloned().map(Some).chain([None]);
        let configs = files.map(|file| (file, OnceLock::new())).collect();
        Self { named, read_system: Box::new(read_system), configs }
    }

    /// Starts TLS with `host`, and gives whether HTTP/2 was agreed.
    pub async fn secure(
        &self,
        stream: Box<dyn Stream>,
        host: &UrlHost,
        ca: Option<&Path>,
        offer: Offer,
    ) -> Result<(Box<dyn Stream>, bool), DialError> {
        let handshake = async {
            let name = ServerName::try_from(host.bare()).map_err(io::Error::other)?;
            TlsConnector::from(self.config(ca, offer)?).connect(name, stream).await
        };
        let stream = handshake.await.map_err(|error| DialError::Tls(error.to_string()))?;
        let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok((Box::new(stream), is_http2))
    }

    fn config(&self, ca: Option<&Path>, offer: Offer) -> io::Result<Arc<ClientConfig>> {
        let slot = self.configs.get(&ca.map(Path::to_owned));
        let slot = slot.ok_or_else(|| io::Error::other("its CA was not loaded"))?;
        let certificates =
            || ca.and_then(|file| self.named.get(file).cloned()).unwrap_or_else(&self.read_system);
        match slot.get_or_init(|| Configs::new(certificates())) {
            Ok(configs) => Ok(Arc::clone(match offer {
                Offer::Http1 => &configs.http1,
                Offer::EitherHttp => &configs.either,
                Offer::Nothing => &configs.plain,
            })),
            Err(error) => Err(io::Error::other(error.clone())),
        }
    }
}
