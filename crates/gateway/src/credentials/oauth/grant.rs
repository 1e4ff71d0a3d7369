//! An OAuth credential's real tokens, and the messages that renew them.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use contract::OAuth;
use hyper::HeaderMap;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::file::{self, TokenFile};
use crate::message::headers::basic;
use crate::sync::lock;

/// In seconds: how long a token is taken to last if its endpoint does not say.
const USUAL_LIFE: i64 = 3600;
/// In seconds: a token this near its end is renewed before it is sent.
const MARGIN: i64 = 30;

/// How a client asks for a token. The gateway asks in the same way, and passes on nothing else.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct TokenRequest {
    pub refresh_token: String,
    client_id: Option<String>,
    client_secret: Option<String>,
    in_json: bool,
    with_basic: bool,
}

impl TokenRequest {
    /// `None` unless it asks for a refresh.
    pub fn read(headers: &HeaderMap, body: &[u8]) -> Option<Self> {
        let json = serde_json::from_slice::<Map<String, Value>>(body).ok();
        let mut fields: HashMap<String, String> = match &json {
            Some(json) => {
                json.iter().filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into()))).collect()
            }
            None => form_urlencoded::parse(body).into_owned().collect(),
        };
        let pair = headers.get(AUTHORIZATION).and_then(basic);
        let (id, secret) = pair.as_deref().and_then(|pair| pair.split_once(':')).unzip();
        fields.get("grant_type").filter(|grant| *grant == "refresh_token")?;
        Some(Self {
            refresh_token: fields.remove("refresh_token")?,
            client_id: fields.remove("client_id").or(id.map(str::to_owned)),
            client_secret: fields.remove("client_secret").or(secret.map(str::to_owned)),
            in_json: json.is_some(),
            with_basic: pair.is_some(),
        })
    }
}

/// An OAuth credential.
pub struct Grant {
    pub(crate) name: String,
    pub(crate) settings: OAuth,
    /// The operator's file. The gateway's process does not know it.
    pub(crate) file: PathBuf,
    state: Mutex<Tokens>,
    /// Buffered while a refresh is under way. It holds when the last one ended, and whether it worked.
    pub(crate) turn: tokio::sync::Mutex<Option<(std::time::Instant, bool)>>,
}

/// What changes in a [`Grant`]. The supervisor renews the tokens, and the gateway's process takes them up.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Tokens {
    file: TokenFile,
    expiry: Option<Timestamp>,
    /// As the last client asked.
    manner: TokenRequest,
}

impl Tokens {
    pub(crate) fn secrets(&self) -> Vec<String> {
        self.file.secrets()
    }
}

/// A reply that has replaced the refresh token.
pub(crate) struct Rotation {
    spent: String,
    reply: Map<String, Value>,
    expiry: Timestamp,
}

impl Grant {
    pub fn read(name: &str, settings: &OAuth, path: &Path) -> io::Result<Self> {
        let file = TokenFile::read(path)?;
        let tokens = Tokens { expiry: file.expiry(), file, manner: TokenRequest::default() };
        Ok(Self { file: path.to_owned(), ..Self::of(name.to_owned(), settings.clone(), tokens) })
    }

    pub(crate) fn of(name: String, settings: OAuth, tokens: Tokens) -> Self {
        Self { name, settings, file: PathBuf::new(), state: tokens.into(), turn: None.into() }
    }

    pub(crate) fn tokens(&self) -> Tokens {
        lock(&self.state).clone()
    }

    pub(crate) fn take_up(&self, Tokens { file, expiry, .. }: Tokens) {
        let state = &mut *lock(&self.state);
        (state.file, state.expiry) = (file, expiry);
    }

    /// How the last client asked for a token.
    pub(crate) fn manner(&self) -> TokenRequest {
        lock(&self.state).manner.clone()
    }

    pub(crate) fn secrets(&self) -> Vec<String> {
        lock(&self.state).file.secrets()
    }

    pub(crate) fn access_token(&self) -> Option<String> {
        lock(&self.state).file.access_token().map(str::to_owned)
    }

    pub(crate) fn refresh_token(&self) -> String {
        lock(&self.state).file.refresh_token().to_owned()
    }

    pub(crate) fn file_with(&self, placeholder: &str) -> String {
        lock(&self.state).file.with_placeholder(placeholder)
    }

    pub(crate) fn learn(&self, manner: TokenRequest) {
        lock(&self.state).manner = manner;
    }

    fn client_id(&self, state: &Tokens) -> Option<String> {
        let in_file = state.file.client_id().map(str::to_owned);
        self.settings.client_id.clone().or(in_file).or(state.manner.client_id.clone())
    }

    /// With no client id known, an old token is left for a client to renew.
    pub(crate) fn is_due(&self) -> bool {
        let state = lock(&self.state);
        let is_over = state.expiry.is_some_and(|expiry| expiry < file::after(MARGIN));
        state.file.access_token().is_none() || (is_over && self.client_id(&state).is_some())
    }

    /// Keeps other runs from spending the same refresh token, and takes up one that they have stored.
    pub(crate) fn lock_file(&self) -> io::Result<File> {
        let folder = File::open(self.file.parent().unwrap_or(&self.file))?;
        folder.lock()?;
        let (stored, mut state) = (TokenFile::read(&self.file)?, lock(&self.state));
        if stored.refresh_token() != state.file.refresh_token() {
            (state.expiry, state.file) = (stored.expiry(), stored);
        }
        Ok(folder)
    }

    /// The real request for a new token.
    pub(crate) fn request(&self) -> hyper::http::Result<hyper::Request<String>> {
        let state = lock(&self.state);
        let id = self.client_id(&state);
        let secret = state.file.client_secret().or(state.manner.client_secret.as_deref());
        let mut fields = vec![("grant_type", "refresh_token"), ("refresh_token", state.file.refresh_token())];
        let mut request = hyper::Request::builder().header("accept", "application/json");
        if state.manner.with_basic {
            // Each half is form-encoded (RFC 6749, 2.3.1). What the client itself sent already is.
            let half = |text: Option<&str>, clients: &Option<String>| match text.unwrap_or_default() {
                text if Some(text) == clients.as_deref() => text.to_owned(),
                text => form_urlencoded::byte_serialize(text.as_bytes()).collect(),
            };
            let pair = format!(
                "{}:{}",
                half(id.as_deref(), &state.manner.client_id),
                half(secret, &state.manner.client_secret)
            );
            request = request.header(AUTHORIZATION, format!("Basic {}", STANDARD.encode(pair)));
        } else {
            fields.extend(id.as_deref().map(|id| ("client_id", id)));
            fields.extend(secret.map(|secret| ("client_secret", secret)));
        }
        match state.manner.in_json {
            true => {
                request.header(CONTENT_TYPE, "application/json").body(Value::from_iter(fields).to_string())
            }
            false => request
                .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
                .body(form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()),
        }
    }

    /// Takes in the endpoint's reply. If it spends the refresh token, this gives what must be stored.
    pub(crate) fn accept(&self, reply: &[u8]) -> io::Result<Option<Rotation>> {
        let reply = serde_json::from_slice::<Map<String, Value>>(reply)
            .ok()
            .filter(|reply| reply.get("access_token").is_some_and(Value::is_string))
            .ok_or_else(|| io::Error::other("the reply holds no access token"))?;
        let expiry = file::after(reply.get("expires_in").and_then(Value::as_i64).unwrap_or(USUAL_LIFE));
        let mut state = lock(&self.state);
        let spent = state.file.refresh_token().to_owned();
        state.file.update(&reply, expiry);
        state.expiry = Some(expiry);
        Ok((spent != state.file.refresh_token()).then_some(Rotation { spent, reply, expiry }))
    }

    /// Changes only the tokens, in the file as it is now. A login that was made meanwhile is left alone.
    pub(crate) fn store(&self, Rotation { spent, reply, expiry }: Rotation) -> io::Result<()> {
        let Ok(mut stored) = TokenFile::read(&self.file) else {
            // Nothing in it can be kept, and the new token is the only good one.
            return lock(&self.state).file.clone().write(&self.file);
        };
        if stored.refresh_token() != spent {
            return Ok(());
        }
        stored.update(&reply, expiry);
        stored.write(&self.file)
    }

    /// What a client gets for its request.
    pub(crate) fn reply_with(&self, placeholder: &str) -> Value {
        let state = lock(&self.state);
        let left = state.expiry.map(|expiry| expiry.duration_since(Timestamp::now()).as_secs());
        let life = left.filter(|left| *left > 0).unwrap_or(USUAL_LIFE);
        let fields = [
            ("access_token", json!(placeholder)),
            ("refresh_token", json!(placeholder)),
            ("token_type", json!("Bearer")),
            ("expires_in", json!(life)),
        ];
        // With no scope, Claude Code does not keep the token, and asks again before each call.
        let known = [("id_token", state.file.unsigned_identity()), ("scope", state.file.scope())];
        fields
            .into_iter()
            .chain(known.into_iter().filter_map(|(name, text)| Some((name, text?.into()))))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The file after a rotation, if another program wrote `meanwhile` to it since the run began.
    fn rotated(meanwhile: &Value) -> Value {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("token.json");
        std::fs::write(
            &file,
            json!({ "login": { "accessToken": "a1", "refreshToken": "r1" }, "gone": 1 }).to_string(),
        )
        .unwrap();
        let token_url = contract::Url::parse("https://login.test/token").unwrap();
        let grant = Grant::read("T", &OAuth { token_url, client_id: None, at: "t".into() }, &file).unwrap();
        std::fs::write(&file, meanwhile.to_string()).unwrap();
        grant
            .store(grant.accept(br#"{"access_token": "a2", "refresh_token": "r2"}"#).unwrap().unwrap())
            .unwrap();
        serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()
    }

    #[test]
    fn a_rotation_keeps_other_changes_to_the_file_and_a_newer_login() {
        let file = |access, refresh| json!({ "login": { "accessToken": access, "refreshToken": refresh, "plan": "max" }, "mcp": {} });
        assert_eq!(rotated(&file("a1", "r1")), file("a2", "r2"));
        assert_eq!(rotated(&file("a9", "r9")), file("a9", "r9"));
    }
}
