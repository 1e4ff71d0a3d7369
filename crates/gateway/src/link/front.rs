//! What a guard's front and its supervisor tell each other.

use std::sync::Arc;

use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde::{Deserialize, Serialize};

/// A client states its task in this header, percent-encoded where it must be.
pub const TASK_HEADER: &str = "proofrange-task";
/// With this header, a client tells two runs of one task apart.
pub const RUN_HEADER: &str = "proofrange-run";

/// Who may come in, and how.
#[derive(Serialize, Deserialize)]
pub struct FrontSettings {
    pub clients: Vec<Admitted>,
    pub tls: Option<Tls>,
}

/// One client. The gateway never has its token.
#[derive(Clone, Serialize, Deserialize)]
pub struct Admitted {
    pub name: String,
    pub token_digest: String,
    /// With one, it cannot state another.
    pub task: Option<String>,
}

/// The front's certificates and its key, as PEM.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tls {
    pub certificates: Vec<u8>,
    pub key: Vec<u8>,
}

impl Tls {
    pub(crate) fn config(&self) -> Result<Arc<ServerConfig>, Box<dyn std::error::Error>> {
        let chain = CertificateDer::pem_slice_iter(&self.certificates).collect::<Result<_, _>>()?;
        let mut config = ServerConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::from_pem_slice(&self.key)?)?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(config.into())
    }
}

/// What only the gateway knows of a guard's state, since no event tells it.
#[derive(Default, Serialize, Deserialize)]
pub struct Gauges {
    pub connections: usize,
    /// The clients' runs that it remembers.
    pub runs: usize,
    pub waiting: usize,
    /// The requests that had no client's token.
    pub strangers: u64,
}

/// The bodies of `/health` and of `/metrics`.
#[derive(Default, Serialize, Deserialize)]
pub struct Readout {
    pub health: String,
    pub metrics: String,
}
