//! Logs in to a real server for SSH.

use std::io;

use policy::Permit;
use russh::Signer;
use russh::client::{Config, Handle, Handler};
use russh::keys::agent::AgentIdentity;
use russh::keys::{HashAlg, PublicKey, PublicKeyOrCertificate};

use crate::credentials::ssh::hash_for;
use crate::link::Supervisor;
use crate::pipeline::Pipeline;
use crate::upstream::SendError;

/// The keys by which the user knows the server.
pub(super) struct Known(Vec<PublicKey>);

impl Handler for Known {
    type Error = russh::Error;

    async fn check_server_key(&mut self, offered: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        Ok(self.0.iter().any(|known| known.key_data() == offered.public_key().key_data()))
    }
}

/// The supervisor has the key of the credential at this place in the contract.
struct BySupervisor<'a>(&'a Supervisor, usize);

impl Signer for BySupervisor<'_> {
    type Error = Box<dyn std::error::Error + Send + Sync>;

    async fn auth_sign(
        &mut self,
        key: &AgentIdentity,
        _: Option<HashAlg>,
        request: Vec<u8>,
    ) -> Result<Vec<u8>, Self::Error> {
        Ok(self.0.sign_login(self.1, key.public_key().to_string(), request).await?)
    }
}

pub(super) async fn log_in(
    pipeline: &Pipeline,
    permit: &Permit,
    user: &str,
) -> Result<Handle<Known>, SendError> {
    let unsent = |cause: &dyn std::fmt::Display| SendError::Unsent(cause.to_string());
    let credential =
        *permit.credentials().first().ok_or_else(|| unsent(&"no credential with `ssh` is for it"))?;
    let keys = pipeline
        .supervisor
        .public_keys(credential, permit.url())
        .await
        .map_err(|error: io::Error| unsent(&error))?;
    let [own, known] = [keys.of_the_user, keys.of_the_server]
        .map(|lines| Vec::from_iter(lines.iter().filter_map(|line| PublicKey::from_openssh(line).ok())));
    if known.is_empty() {
        return Err(unsent(&"your `known_hosts` has no key for it; connect to it once with your own `ssh`"));
    }
    // The server may have several keys, and must show one that the user knows.
    let mut config = Config::default();
    let is_known = |kind: &russh::keys::Algorithm| {
        known
            .iter()
            .any(|key| key.algorithm() == *kind || (key.algorithm().is_rsa() && kind.clone().is_rsa()))
    };
    config.preferred.key.to_mut().retain(is_known);
    let stream = pipeline.connector.connect(permit, false).await.map_err(SendError::Dial)?.stream;
    let mut server = russh::client::connect_stream(config.into(), stream, Known(known)).await.map_err(
        |error| match error {
            russh::Error::UnknownKey => unsent(&"its key is not the one in your `known_hosts`"),
            error => unsent(&error),
        },
    )?;
    for key in own {
        let (hash, mut signer) = (hash_for(&key), BySupervisor(&pipeline.supervisor, credential));
        let result = server.authenticate_publickey_with(user, key, hash, &mut signer).await;
        if result.map_err(|error| unsent(&error))?.success() {
            return Ok(server);
        }
    }
    Err(unsent(&"it takes none of your keys"))
}
