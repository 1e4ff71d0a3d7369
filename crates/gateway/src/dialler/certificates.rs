//! Reads the certificates of the authorities that are trusted outside.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use contract::Contract;
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::error::StartError;
use crate::upstream::Certificates;

/// Each CA file that the contract's `upstreams` name.
pub(crate) fn named(contract: &Contract) -> Result<HashMap<PathBuf, Certificates>, StartError> {
    let mut named = HashMap::new();
    for (name, upstream) in &contract.upstreams {
        if let Some(path) = &upstream.ca {
            let failed = |cause| StartError::UpstreamCa {
                name: name.clone(),
                path: path.display().to_string(),
                cause,
            };
            named.insert(path.clone(), read(path).map_err(failed)?);
        }
    }
    Ok(named)
}

/// This machine's store, or else `SSL_CERT_FILE` and `SSL_CERT_DIR`.
pub(crate) fn of_the_system() -> Certificates {
    rustls_native_certs::load_native_certs().certs.iter().map(|certificate| certificate.to_vec()).collect()
}

fn read(path: &Path) -> io::Result<Certificates> {
    let mut certificates = Vec::new();
    for certificate in CertificateDer::pem_file_iter(path).map_err(io::Error::other)? {
        let certificate = certificate.map_err(io::Error::other)?;
        certificates.push(certificate.to_vec());
        // The store is only asked whether it would take it.
        RootCertStore::empty().add(certificate).map_err(io::Error::other)?;
    }
    if certificates.is_empty() {
        return Err(io::Error::other("it holds no certificate in PEM form"));
    }
    Ok(certificates)
}
