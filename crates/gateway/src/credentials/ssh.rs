//! The user's keys for SSH. They stay in the supervisor, or in the user's own agent, which sign for the gateway.

use std::io;
use std::path::{Path, PathBuf};

use russh::keys::agent::client::AgentClient;
use russh::keys::signature::Signer;
use russh::keys::ssh_encoding::Encode;
use russh::keys::{HashAlg, PrivateKey, PublicKey, decode_secret_key, known_hosts};
use serde::{Deserialize, Serialize};

const USUAL_FILES: [&str; 3] = ["id_ed25519", "id_ecdsa", "id_rsa"];
/// In SSH's protocol, the number of a request to log in.
const LOGIN_REQUEST: u8 = 50;

/// One credential's keys.
pub struct SshKeys {
    own: Vec<PrivateKey>,
    from_agent: FromAgent,
    known_hosts: Vec<PathBuf>,
}

enum FromAgent {
    All,
    Only(Box<PublicKey>),
    None,
}

/// What the gateway needs in order to log in to one server. Each is a public key, as OpenSSH writes it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct PublicKeys {
    pub of_the_user: Vec<String>,
    pub of_the_server: Vec<String>,
}

impl SshKeys {
    /// With no `file`, they are those that the user's own `ssh` would try. No error quotes a key.
    pub fn read(file: Option<&Path>, known_hosts: Option<&Path>) -> Result<Self, String> {
        let folder = std::env::home_dir().unwrap_or_default().join(".ssh");
        let usual = || vec![folder.join("known_hosts"), "/etc/ssh/ssh_known_hosts".into()];
        let known_hosts = known_hosts.map_or_else(usual, |file| vec![file.to_owned()]);
        let has_an_agent = contract::first_set(&["SSH_AUTH_SOCK"]).is_some();
        let (own, from_agent) = match file {
            None => {
                let texts =
                    USUAL_FILES.iter().filter_map(|name| std::fs::read_to_string(folder.join(name)).ok());
                (texts.filter_map(|text| decode_secret_key(&text, None).ok()).collect(), FromAgent::All)
            }
            Some(file) => {
                let text =
                    std::fs::read_to_string(file).map_err(|error| format!("{}: {error}", file.display()))?;
                match (decode_secret_key(&text, None), PrivateKey::from_openssh(&text)) {
                    (Ok(key), _) => (vec![key], FromAgent::None),
                    (_, Ok(locked)) => (Vec::new(), FromAgent::Only(locked.public_key().clone().into())),
                    _ => return Err(format!("{} is not a private key", file.display())),
                }
            }
        };
        if own.is_empty() && !has_an_agent {
            return Err(
                "no key without a passphrase is at hand, and no ssh-agent; add your key with `ssh-add`"
                    .to_owned(),
            );
        }
        Ok(Self { own, from_agent, known_hosts })
    }

    pub(crate) async fn public_keys(&self, host: &str, port: u16) -> PublicKeys {
        let known = self
            .known_hosts
            .iter()
            .flat_map(|file| known_hosts::known_host_keys_path(host, port, file))
            .flatten();
        let of_the_server = known.map(|(_, key)| key.to_string()).collect();
        let of_the_user =
            self.in_agent().await.into_iter().chain(self.own.iter().map(|key| key.public_key().clone()));
        PublicKeys { of_the_user: of_the_user.map(|key| key.to_string()).collect(), of_the_server }
    }

    async fn in_agent(&self) -> Vec<PublicKey> {
        let listed = match self.from_agent {
            FromAgent::None => return Vec::new(),
            _ => async { AgentClient::connect_env().await?.request_identities().await }.await,
        };
        let is_wanted = |key: &PublicKey| !matches!(&self.from_agent, FromAgent::Only(only) if only.key_data() != key.key_data());
        listed.into_iter().flatten().map(|one| one.public_key().into_owned()).filter(is_wanted).collect()
    }

    /// Gives `request` with its signature after it. It signs a login and nothing else, such as a commit.
    pub(crate) async fn sign(&self, key: &str, mut request: Vec<u8>) -> io::Result<Vec<u8>> {
        let key = PublicKey::from_openssh(key).map_err(io::Error::other)?;
        // The session's id comes first, after its length.
        let kind = request
            .split_first_chunk()
            .and_then(|(length, rest)| rest.get(u32::from_be_bytes(*length) as usize));
        if kind != Some(&LOGIN_REQUEST) {
            return Err(io::Error::other("it is no login"));
        }
        if let Some(own) = self.own.iter().find(|own| own.public_key().key_data() == key.key_data()) {
            let signature = match own.key_data().rsa() {
                Some(pair) => (pair, hash_for(&key)).try_sign(&request),
                None => own.try_sign(&request),
            };
            signature.map_err(io::Error::other)?.encode_prefixed(&mut request).map_err(io::Error::other)?;
            return Ok(request);
        }
        if !self.in_agent().await.iter().any(|own| own.key_data() == key.key_data()) {
            return Err(io::Error::other("it is none of the credential's keys"));
        }
        let (mut agent, hash) = (AgentClient::connect_env().await.map_err(io::Error::other)?, hash_for(&key));
        agent.sign_request(&key.into(), hash, request).await.map_err(io::Error::other)
    }
}

/// Only a key of RSA has a choice.
pub(crate) fn hash_for(key: &PublicKey) -> Option<HashAlg> {
    key.algorithm().is_rsa().then_some(HashAlg::Sha512)
}
