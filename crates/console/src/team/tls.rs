//! The console's own certificate.

use std::io;
use std::path::Path;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

/// Both files are PEM, and may be the same one.
pub(crate) fn acceptor(certificates: &Path, key: &Path) -> io::Result<TlsAcceptor> {
    let unreadable = |what, file: &Path, error| {
        io::Error::other(format!("cannot read {what} from {}: {error}", file.display()))
    };
    let chain = CertificateDer::pem_file_iter(certificates).and_then(Iterator::collect);
    let chain = chain.map_err(|error| unreadable("a certificate", certificates, error))?;
    let key = PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable("a private key", key, error))?;
    let settings =
        ServerConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions();
    let settings = settings.and_then(|own| own.with_no_client_auth().with_single_cert(chain, key));
    let unusable = |error| {
        io::Error::other(format!(
            "cannot serve the certificate in {} with that key: {error}",
            certificates.display()
        ))
    };
    Ok(Arc::new(settings.map_err(unusable)?).into())
}
