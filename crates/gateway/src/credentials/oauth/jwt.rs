//! The signed claims with which a service account asks for a token (RFC 7523), or does without one.

use std::io;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use rcgen::{KeyPair, SigningKey};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(super) const GRANT: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";

/// What a host's token claims. Its signature is not checked: the key is the host's own, and the token never leaves.
#[derive(Clone, Deserialize)]
pub(super) struct Jwt {
    #[serde(skip)]
    pub key_id: Option<String>,
    pub iss: String,
    pub sub: Option<String>,
    pub scope: Option<String>,
    pub target_audience: Option<String>,
}

fn part<T: DeserializeOwned>(text: &str) -> Option<T> {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok()?).ok()
}

impl Jwt {
    pub fn read(text: &str) -> Option<Self> {
        let mut parts = text.split('.');
        let key_id = part::<Value>(parts.next()?)?.get("kid").and_then(Value::as_str).map(str::to_owned);
        Some(Self { key_id, ..part(parts.next()?)? })
    }

    /// The user that it would act for.
    pub fn subject(&self) -> Option<&str> {
        self.sub.as_deref().filter(|subject| *subject != self.iss && !subject.is_empty())
    }
}

/// Signs a header and its claims, less the fields that are null.
pub(super) fn sign(key: &KeyPair, mut parts: [Value; 2]) -> io::Result<String> {
    for fields in parts.iter_mut().filter_map(Value::as_object_mut) {
        fields.retain(|_, value| !value.is_null());
    }
    let text = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signature = key.sign(text.as_bytes()).map_err(io::Error::other)?;
    Ok(format!("{text}.{}", URL_SAFE_NO_PAD.encode(signature)))
}
