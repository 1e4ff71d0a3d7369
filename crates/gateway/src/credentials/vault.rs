//! The run's real secrets, and the placeholders that stand for them inside the range.

use std::sync::{Arc, Mutex};

use hyper::HeaderMap;
use hyper::header::AUTHORIZATION;
use serde::{Deserialize, Serialize};

use super::aws::AwsKeys;
use super::mask::{self, Masker};
use super::oauth::{Grant, TokenRequest, Tokens};
use super::shape::{PLACEHOLDER_PREFIX, start_like};
use super::ssh::SshKeys;
use crate::sync::lock;

/// It has no `Debug`, `Display` or `Serialize`, so it cannot be printed.
pub struct Secret {
    text: String,
    /// It is masked, and searched for.
    is_guarded: bool,
}

impl Secret {
    /// A shorter one would be masked out of innocent text too.
    pub const SHORTEST: usize = 8;

    /// `None` unless it is one line of printable ASCII, and long enough.
    pub fn new(text: &str) -> Option<Self> {
        Self::printable(text).filter(|secret| secret.text.len() >= Self::SHORTEST)
    }

    /// A local server's key is often a mere word, such as `ollama`, which is sent but guards nothing.
    pub fn or_word(text: &str) -> Option<Self> {
        let is_word = |text: &str| {
            text.len() < Self::SHORTEST || (text.len() < 20 && !text.contains(|c: char| c.is_ascii_digit()))
        };
        Self::printable(text).map(|secret| Self { is_guarded: !is_word(&secret.text), ..secret })
    }

    fn printable(text: &str) -> Option<Self> {
        let text = text.trim_start_matches('\u{feff}').trim();
        text.bytes()
            .all(|byte| (b' '..=b'~').contains(&byte))
            .then(|| Self { text: text.to_owned(), is_guarded: true })
    }
}

/// What stands behind a placeholder.
pub enum Held {
    /// The placeholder is sent as it is.
    Nothing,
    Secret(Secret),
    Grant(Box<Grant>),
    Aws(AwsKeys),
    Ssh(SshKeys),
}

impl Held {
    /// The same secret as an OAuth client's, which goes to its token endpoint alone.
    pub fn as_a_clients(&self, name: &str, settings: &contract::OAuth) -> Self {
        let secret = if let Self::Secret(secret) = self { Some(secret.text.as_str()) } else { None };
        Self::Grant(Grant::of_client(name, settings, secret).into())
    }

    /// A login of Google's with no secret in it, for clients that must find one before they call a script.
    pub fn empty_login(name: &str, settings: &contract::OAuth) -> Self {
        Self::Grant(Grant::empty(name, settings).into())
    }

    /// How its placeholder starts, if its secret tells.
    pub fn start(&self) -> Option<&'static str> {
        if let Self::Secret(secret) = self { Some(start_like(&secret.text)) } else { None }
    }
}

/// A [`Vault`] as it passes from the supervisor to the gateway's process, and nowhere else.
#[derive(Serialize, Deserialize)]
pub(crate) struct Handover(Vec<(String, HandedOver)>);

#[derive(Serialize, Deserialize)]
enum HandedOver {
    Nothing,
    Secret { text: String, is_guarded: bool },
    Grant { name: String, settings: contract::OAuth, tokens: Box<Tokens> },
    Aws(AwsKeys),
}

/// One entry for each of the contract's credentials, in its order.
pub struct Vault {
    entries: Vec<(String, Held)>,
    /// It grows when a token is refreshed.
    spellings: Mutex<Arc<[Vec<u8>]>>,
}

impl Vault {
    pub fn new(entries: Vec<(String, Held)>) -> Self {
        let vault = Self { entries, spellings: Mutex::default() };
        for (_, held) in &vault.entries {
            match held {
                Held::Secret(secret) if secret.is_guarded => vault.guard([secret.text.clone()]),
                Held::Grant(grant) => vault.guard(grant.secrets()),
                Held::Aws(keys) => vault.guard(keys.secrets()),
                _ => {}
            }
        }
        vault
    }

    /// A vault with a made-up placeholder for each of the contract's credentials, and no secret.
    pub fn without_secrets(contract: &contract::Contract) -> Self {
        let entry = |at| (format!("{PLACEHOLDER_PREFIX}{at:032x}"), Held::Nothing);
        Self::new((0..contract.credentials.len()).map(entry).collect())
    }

    pub(crate) fn hand_over(&self) -> Handover {
        let handed_over = |held: &Held| match held {
            Held::Nothing | Held::Ssh(_) => HandedOver::Nothing,
            Held::Aws(keys) => HandedOver::Aws(keys.clone()),
            Held::Secret(Secret { text, is_guarded }) => {
                HandedOver::Secret { text: text.clone(), is_guarded: *is_guarded }
            }
            Held::Grant(grant) => HandedOver::Grant {
                name: grant.name.clone(),
                settings: grant.settings.clone(),
                tokens: grant.tokens().into(),
            },
        };
        Handover(
            self.entries.iter().map(|(placeholder, held)| (placeholder.clone(), handed_over(held))).collect(),
        )
    }

    pub(crate) fn take_over(Handover(entries): Handover) -> Self {
        let held = |entry| match entry {
            HandedOver::Nothing => Held::Nothing,
            HandedOver::Aws(keys) => Held::Aws(keys),
            HandedOver::Secret { text, is_guarded } => Held::Secret(Secret { text, is_guarded }),
            HandedOver::Grant { name, settings, tokens } => {
                Held::Grant(Grant::of(name, settings, *tokens).into())
            }
        };
        Self::new(entries.into_iter().map(|(placeholder, entry)| (placeholder, held(entry))).collect())
    }

    /// Makes `tokens` the grant's own. They are masked before any request can carry one.
    pub(crate) fn take_up(&self, grant: &Grant, tokens: Tokens) {
        self.guard(tokens.secrets());
        grant.take_up(tokens);
    }

    /// From now on these are masked, and searched for.
    pub(crate) fn guard(&self, secrets: impl IntoIterator<Item = String>) {
        let mut spellings = lock(&self.spellings);
        let new = secrets.into_iter().filter(|secret| secret.len() >= Secret::SHORTEST);
        let new = new.flat_map(|secret| mask::spellings(&secret)).filter(|one| !spellings.contains(one));
        *spellings = spellings.iter().cloned().chain(new).collect();
    }

    fn spellings(&self) -> Arc<[Vec<u8>]> {
        lock(&self.spellings).clone()
    }

    pub fn placeholders(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|(placeholder, _)| placeholder.as_str())
    }

    /// An OAuth credential's placeholder and tokens.
    pub(crate) fn grant(&self, at: usize) -> Option<(&str, &Grant)> {
        match self.entries.get(at)? {
            (placeholder, Held::Grant(grant)) => Some((placeholder, grant)),
            _ => None,
        }
    }

    /// An OAuth credential's token file, as a host may have it.
    pub fn token_file(&self, at: usize) -> Option<String> {
        self.grant(at).and_then(|(placeholder, grant)| grant.file_with(placeholder))
    }

    fn grants(&self) -> impl Iterator<Item = (usize, (&str, &Grant))> {
        (0..self.entries.len()).filter_map(|at| Some((at, self.grant(at)?)))
    }

    /// The credential whose token a client asks for.
    pub(crate) fn asked_for(&self, asked: &TokenRequest) -> Option<usize> {
        self.grants()
            .find(|(_, (placeholder, grant))| grant.is_asked_for(placeholder, asked))
            .map(|(at, _)| at)
    }

    /// Google's newer clients sign a token for themselves. That stands for the placeholder of their key.
    pub(crate) fn replace_self_signed(&self, headers: &mut HeaderMap) {
        let Some(header) = headers.get_mut(AUTHORIZATION) else { return };
        let Some(token) = header.to_str().ok().and_then(|text| text.strip_prefix("Bearer ")) else { return };
        let own = self.grants().find(|(_, (placeholder, grant))| grant.takes_self_signed(placeholder, token));
        if let Some(Ok(plain)) = own.map(|(_, (placeholder, _))| format!("Bearer {placeholder}").parse()) {
            *header = plain;
        }
    }

    /// Differs between vaults that hold other secrets. OAuth tokens change all the time, so their file stands for them.
    pub fn digest(&self) -> String {
        let lasting = self.entries.iter().filter_map(|(_, held)| match held {
            Held::Secret(secret) if secret.is_guarded => Some(secret.text.clone()),
            Held::Grant(grant) => Some(grant.identity()),
            Held::Aws(keys) => Some(keys.secret.clone()),
            _ => None,
        });
        evidence::digest(Vec::from_iter(lasting).join("\n").as_bytes())
    }

    pub fn has_secrets(&self) -> bool {
        !self.spellings().is_empty()
    }

    /// Whether one of the secrets is in `bytes`, plain or encoded.
    pub fn occurs_in(&self, bytes: &[u8]) -> bool {
        self.spellings().iter().any(|spelling| memchr::memmem::find(bytes, spelling).is_some())
    }

    pub fn mask(&self, bytes: &mut [u8]) {
        Masker::new(self.spellings()).mask(bytes);
    }

    /// The one way out for a secret but to its own hosts: to the operator's command that revokes it.
    pub fn to_revoke(&self, at: usize) -> Option<String> {
        match &self.entries.get(at)?.1 {
            Held::Nothing | Held::Ssh(_) => None,
            Held::Secret(secret) => Some(secret.text.clone()),
            Held::Grant(grant) => grant.lasting_token(),
            Held::Aws(keys) => Some(keys.id.clone()),
        }
    }

    pub(crate) fn masker(&self) -> Option<Masker> {
        self.has_secrets().then(|| Masker::new(self.spellings()))
    }

    /// A placeholder, with the text that takes its place.
    pub(super) fn swappable(&self, at: usize) -> Option<(&str, String)> {
        match self.entries.get(at)? {
            (placeholder, Held::Secret(secret)) => Some((placeholder, secret.text.clone())),
            (placeholder, Held::Grant(grant)) => Some((placeholder, grant.access_token()?)),
            (_, Held::Nothing | Held::Aws(_) | Held::Ssh(_)) => None,
        }
    }

    /// Only the supervisor's vault has them.
    pub(crate) fn ssh_keys(&self, at: usize) -> Option<&SshKeys> {
        if let (_, Held::Ssh(keys)) = self.entries.get(at)? { Some(keys) } else { None }
    }

    /// The keys behind this placeholder, if it is one of these `credentials`.
    pub(crate) fn aws_keys(&self, credentials: &[usize], placeholder: &str) -> Option<&AwsKeys> {
        credentials.iter().find_map(|at| match self.entries.get(*at)? {
            (own, Held::Aws(keys)) if own == placeholder => Some(keys),
            _ => None,
        })
    }
}
