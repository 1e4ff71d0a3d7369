//! The run's certificate authority. Its key is never written anywhere.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use contract::UrlHost;
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use russh::keys::PrivateKey;
use russh::keys::ssh_key::private::Ed25519Keypair;
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::PrivatePkcs8KeyDer;
use serde::{Deserialize, Serialize};

use crate::error::StartError;
use crate::sync::lock;

const MAX_CACHED: usize = 1024;

/// The supervisor makes it before the hosts, which must trust it, and then hands it to the gateway.
#[derive(Serialize, Deserialize)]
pub struct Authority {
    certificate_pem: String,
    key: Vec<u8>,
    /// The gateway's own key as a server for SSH is made from this.
    ssh_seed: [u8; 32],
    /// Whose certificates they say that they are.
    owner: String,
}

impl Authority {
    /// The certificates of one that `is_quiet` do not name Proofrange.
    pub fn new(is_quiet: bool) -> Result<Self, StartError> {
        let (key, mut ssh_seed) = (KeyPair::generate()?, [0; 32]);
        getrandom::fill(&mut ssh_seed).map_err(std::io::Error::from)?;
        let owner = if is_quiet { "Internal" } else { "Proofrange" }.to_owned();
        Ok(Self {
            certificate_pem: params_of_the_authority(&owner)?.self_signed(&key)?.pem(),
            key: key.serialize_der(),
            ssh_seed,
            owner,
        })
    }

    /// The certificate that hosts must trust.
    pub fn certificate_pem(&self) -> String {
        self.certificate_pem.clone()
    }

    /// The key by which hosts must know the servers for SSH that their rules name, as `known_hosts` has it.
    pub fn ssh_key_line(&self) -> String {
        ssh_key(&self.ssh_seed).public_key().to_string()
    }
}

/// Makes a certificate for each name that a host asks for.
pub(crate) struct Issuer {
    issuer: rcgen::Issuer<'static, KeyPair>,
    ssh_seed: [u8; 32],
    owner: String,
    configs: Mutex<HashMap<UrlHost, Arc<ServerConfig>>>,
}

impl Issuer {
    pub fn new(authority: Authority) -> Result<Self, StartError> {
        let issuer =
            rcgen::Issuer::new(params_of_the_authority(&authority.owner)?, KeyPair::try_from(authority.key)?);
        Ok(Self { issuer, ssh_seed: authority.ssh_seed, owner: authority.owner, configs: Mutex::default() })
    }

    pub fn ssh_key(&self) -> PrivateKey {
        ssh_key(&self.ssh_seed)
    }

    pub fn config_for(
        &self,
        host: &UrlHost,
    ) -> Result<Arc<ServerConfig>, Box<dyn std::error::Error + Send + Sync>> {
        if let Some(config) = lock(&self.configs).get(host) {
            return Ok(config.clone());
        }
        let mut params = params(vec![host.bare()], &format!("{} gateway", self.owner))?;
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Strict clients, Python 3.13 among them, refuse a leaf without it.
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let leaf = params.signed_by(&key, &self.issuer)?;
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let builder = ServerConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()?;
        let mut config = builder.with_no_client_auth().with_single_cert(vec![leaf.der().clone()], key)?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec(), b"http/1.0".to_vec()];
        let mut configs = lock(&self.configs);
        if configs.len() >= MAX_CACHED {
            configs.clear();
        }
        Ok(configs.entry(host.clone()).or_insert(Arc::new(config)).clone())
    }
}

fn ssh_key(seed: &[u8; 32]) -> PrivateKey {
    Ed25519Keypair::from_seed(seed).into()
}

fn params_of_the_authority(owner: &str) -> Result<CertificateParams, rcgen::Error> {
    let mut params = params(Vec::new(), &format!("{owner} run CA"))?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    Ok(params)
}

/// Good from yesterday, and for less than the 398 days that browsers accept.
fn params(names: Vec<String>, common_name: &str) -> Result<CertificateParams, rcgen::Error> {
    let in_days = |days: i64| {
        let moment =
            Timestamp::now().saturating_add(SignedDuration::from_hours(24 * days)).unwrap_or_default();
        let date = moment.to_zoned_datetime(TimeZone::UTC).date();
        rcgen::date_time_ymd(date.year().into(), date.month() as u8, date.day() as u8)
    };
    let mut params = CertificateParams::new(names)?;
    (params.not_before, params.not_after) = (in_days(-1), in_days(390));
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    Ok(params)
}
