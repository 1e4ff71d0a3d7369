//! A Google service account's key file. Its key stays in the supervisor.

use std::io;
use std::path::Path;

use contract::Url;
use jiff::Timestamp;
use rcgen::{KeyPair, PKCS_RSA_SHA256};
use serde_json::{Value, json};

use super::file::{Fields, read_object, text};
use super::jwt;

/// All else is left out of a host's copy.
const HARMLESS: &[&str] = &[
    "auth_provider_x509_cert_url",
    "auth_uri",
    "client_email",
    "client_id",
    "client_x509_cert_url",
    "project_id",
    "quota_project_id",
    "type",
    "universe_domain",
];
/// What a client gets that names no scope, as with Google's own default credentials.
const USUAL_SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
/// In seconds, the most that Google takes.
const LIFE: i64 = 3600;

pub(super) struct Account {
    pub email: String,
    fields: Fields,
    key: KeyPair,
    /// A host's key, which no issuer knows. Clients will not start without one.
    throwaway: String,
}

impl Account {
    /// No error quotes the file.
    pub fn read(path: &Path) -> io::Result<Self> {
        let fields = read_object(path)?;
        let field = |name: &str| {
            let lacks = || io::Error::other(format!("it has no `{name}`, so it is no service account's key"));
            text(&fields, &[name]).ok_or_else(lacks)
        };
        let key = KeyPair::from_pem_and_sign_algo(field("private_key")?, &PKCS_RSA_SHA256)
            .map_err(|_| io::Error::other("its `private_key` is no RSA key in PEM"))?;
        let throwaway = KeyPair::generate_for(&PKCS_RSA_SHA256).map_err(io::Error::other)?.serialize_pem();
        Ok(Self { email: field("client_email")?.to_owned(), fields, key, throwaway })
    }

    /// A line from the private part of the key, by which a copy is known in any kind of file.
    pub fn telltale(&self) -> Option<String> {
        let lines = Vec::from_iter(text(&self.fields, &["private_key"])?.lines());
        lines.get(lines.len() / 2).map(|line| (*line).to_owned())
    }

    /// The file as a host may have it. Clients put the key's id in what they sign.
    pub fn with_placeholder(&self, placeholder: &str, token_url: &Url) -> String {
        let mut copy = self.fields.clone();
        copy.retain(|name, _| HARMLESS.contains(&name.as_str()));
        let url = token_url.to_string();
        let own = [("private_key_id", placeholder), ("private_key", &self.throwaway), ("token_uri", &url)];
        copy.extend(own.map(|(name, text)| (name.to_owned(), text.into())));
        format!("{:#}\n", Value::from(copy))
    }

    pub fn assertion(
        &self,
        token_url: &Url,
        scope: Option<&str>,
        subject: Option<&str>,
    ) -> io::Result<String> {
        let now = Timestamp::now().as_second();
        let header = json!({ "alg": "RS256", "typ": "JWT", "kid": text(&self.fields, &["private_key_id"]) });
        let claims = json!({
            "iss": self.email,
            "sub": subject,
            "aud": token_url.to_string(),
            "scope": scope.unwrap_or(USUAL_SCOPE),
            "iat": now,
            "exp": now + LIFE,
        });
        jwt::sign(&self.key, [header, claims])
    }
}
