//! Whose certificates the gateway accepts outside.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use contract::Contract;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

use crate::StartError;

pub(crate) struct Trust {
    /// For upstreams that name a CA file, which is then the only one that counts.
    named: HashMap<PathBuf, Configs>,
    /// This machine's store, or `SSL_CERT_FILE` and `SSL_CERT_DIR`. It is slow to read, so not before use.
    system: OnceLock<Option<Configs>>,
}

struct Configs {
    http1: Arc<ClientConfig>,
    either: Arc<ClientConfig>,
}

impl Configs {
    fn new(roots: RootCertStore) -> Result<Self, String> {
        let builder = ClientConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions();
        let mut http1 =
            builder.map_err(|error| error.to_string())?.with_root_certificates(roots).with_no_client_auth();
        http1.alpn_protocols = vec![b"http/1.1".to_vec()];
        let mut either = http1.clone();
        either.alpn_protocols.insert(0, b"h2".to_vec());
        Ok(Self { http1: http1.into(), either: either.into() })
    }
}

impl Trust {
    pub fn load(contract: &Contract) -> Result<Self, StartError> {
        let mut named = HashMap::new();
        for (name, upstream) in &contract.upstreams {
            if let Some(path) = &upstream.ca {
                let failed = |cause| StartError::UpstreamCa {
                    name: name.clone(),
                    path: path.display().to_string(),
                    cause,
                };
                named.insert(path.clone(), read(path).and_then(Configs::new).map_err(failed)?);
            }
        }
        Ok(Self { named, system: OnceLock::new() })
    }

    pub fn config(&self, ca: Option<&Path>, offer_http2: bool) -> Option<Arc<ClientConfig>> {
        let configs = match ca {
            Some(path) => self.named.get(path)?,
            None => self
                .system
                .get_or_init(|| {
                    let mut roots = RootCertStore::empty();
                    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
                    Configs::new(roots).ok()
                })
                .as_ref()?,
        };
        Some(if offer_http2 { &configs.either } else { &configs.http1 }.clone())
    }
}

fn read(path: &Path) -> Result<RootCertStore, String> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(path).map_err(|error| error.to_string())? {
        roots.add(certificate.map_err(|error| error.to_string())?).map_err(|error| error.to_string())?;
    }
    if roots.is_empty() { Err("it holds no certificate in PEM form".to_owned()) } else { Ok(roots) }
}
