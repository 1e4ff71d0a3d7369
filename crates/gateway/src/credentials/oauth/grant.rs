//! An OAuth credential's real tokens, and the messages that renew them.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use contract::{Flow, OAuth};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::account::Account;
use super::asking::{MOST_SCOPES, Manner, Proof, TokenRequest};
use super::file::{self, TokenFile};
use super::jwt::{self, Jwt};
use crate::sync::lock;

/// In seconds: how long a token is taken to last if its endpoint does not say.
const USUAL_LIFE: i64 = 3600;
/// In seconds: a token this near its end is renewed before it is sent.
const MARGIN: i64 = 30;

/// An OAuth credential.
pub struct Grant {
    pub(crate) name: String,
    pub(crate) settings: OAuth,
    /// The operator's file. The gateway's process does not know it.
    pub(crate) file: PathBuf,
    /// Nor does it get a private key.
    account: Option<Account>,
    state: Mutex<Tokens>,
    /// Buffered while a refresh is under way. It holds when the last one ended, and whether it worked.
    pub(crate) turn: tokio::sync::Mutex<Option<(std::time::Instant, bool)>>,
}

/// What changes in a [`Grant`]. The supervisor renews the tokens, and the gateway's process takes them up.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Tokens {
    file: TokenFile,
    expiry: Option<Timestamp>,
    /// As the last client asked, with the scopes of all before it: one token serves every client.
    manner: Manner,
    /// The clients' scopes that the access token was asked for.
    granted: BTreeSet<String>,
    /// And their audience.
    granted_for: Vec<(String, String)>,
}

impl From<TokenFile> for Tokens {
    fn from(file: TokenFile) -> Self {
        Self {
            expiry: file.expiry(),
            file,
            manner: Manner::default(),
            granted: BTreeSet::new(),
            granted_for: Vec::new(),
        }
    }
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
    /// Reads a token file, or a service account's key.
    pub fn read(name: &str, settings: &OAuth, path: &Path) -> io::Result<Self> {
        let is_an_account = matches!(settings.flow, Flow::ServiceAccount { .. });
        let account = is_an_account.then(|| Account::read(path)).transpose()?;
        let file = match &account {
            Some(account) => TokenFile::of_client(Some(&account.email), None),
            None => TokenFile::read(path)?,
        };
        Ok(Self {
            file: path.to_owned(),
            account,
            ..Self::of(name.to_owned(), settings.clone(), file.into())
        })
    }

    /// A run that sends nothing needs no secret.
    pub(crate) fn of_client(name: &str, settings: &OAuth, secret: Option<&str>) -> Self {
        Self::of(name.to_owned(), settings.clone(), TokenFile::of_client(None, secret).into())
    }

    pub(crate) fn empty(name: &str, settings: &OAuth) -> Self {
        Self::of(name.to_owned(), settings.clone(), TokenFile::empty().into())
    }

    pub(crate) fn of(name: String, settings: OAuth, tokens: Tokens) -> Self {
        Self { name, settings, file: PathBuf::new(), account: None, state: tokens.into(), turn: None.into() }
    }

    /// Whether the request is one for this credential's token. A host cannot choose the user that it acts for,
    /// and the one token has one audience.
    pub(crate) fn is_asked_for(&self, placeholder: &str, asked: &TokenRequest) -> bool {
        match (&self.settings.flow, &asked.proof) {
            (Flow::Refresh { .. }, Proof::RefreshToken(token)) => token == placeholder,
            (Flow::Client, Proof::ClientSecret) => {
                let audience = &lock(&self.state).manner.audience;
                asked.manner.client_secret.as_deref() == Some(placeholder)
                    && (audience.is_empty() || *audience == asked.manner.audience)
            }
            (Flow::ServiceAccount { subject, .. }, Proof::Assertion(jwt)) => {
                lock(&self.state).file.client_id() == Some(&jwt.iss)
                    && jwt.key_id.as_ref().is_none_or(|id| id == placeholder)
                    && jwt.subject() == subject.as_deref()
            }
            _ => false,
        }
    }

    /// Whether this is a token that a client has signed for itself with its copy of the key. Its scopes are noted.
    pub(crate) fn takes_self_signed(&self, placeholder: &str, token: &str) -> bool {
        let is_an_account = matches!(self.settings.flow, Flow::ServiceAccount { subject: None, .. });
        let jwt = is_an_account.then(|| Jwt::read(token)).flatten();
        let own = jwt.filter(|jwt| jwt.key_id.as_deref() == Some(placeholder) && jwt.subject().is_none());
        own.map(|jwt| self.note(Manner::for_scope(jwt.scope.as_deref()))).is_some()
    }

    pub(crate) fn tokens(&self) -> Tokens {
        lock(&self.state).clone()
    }

    /// A scope that the issuer has refused is forgotten, so that it spoils no later request.
    pub(crate) fn take_up(&self, Tokens { file, expiry, granted, granted_for, manner }: Tokens) {
        let state = &mut *lock(&self.state);
        state.manner.scopes.retain(|scope| granted.contains(scope) || !manner.scopes.contains(scope));
        (state.file, state.expiry, state.granted) = (file, expiry, granted);
        if state.manner.audience == manner.audience {
            state.manner.audience.clone_from(&granted_for);
        }
        state.granted_for = granted_for;
    }

    /// How the last client asked for a token.
    pub(crate) fn manner(&self) -> Manner {
        lock(&self.state).manner.clone()
    }

    pub(crate) fn secrets(&self) -> Vec<String> {
        let mut secrets = lock(&self.state).file.secrets();
        secrets.extend(self.account.as_ref().and_then(Account::telltale));
        secrets
    }

    /// What tells it from another credential for as long as it lasts.
    pub(crate) fn identity(&self) -> String {
        match self.settings.flow {
            Flow::Client => lock(&self.state).file.client_secret().unwrap_or_default().to_owned(),
            _ => self.file.to_string_lossy().into_owned(),
        }
    }

    pub(crate) fn access_token(&self) -> Option<String> {
        lock(&self.state).file.access_token().map(str::to_owned)
    }

    /// The token that is worth revoking.
    pub(crate) fn lasting_token(&self) -> Option<String> {
        match self.settings.flow {
            Flow::Refresh { .. } => Some(lock(&self.state).file.refresh_token().to_owned()),
            _ => self.access_token(),
        }
    }

    pub(crate) fn file_with(&self, placeholder: &str) -> Option<String> {
        match self.settings.flow {
            Flow::Refresh { .. } => Some(lock(&self.state).file.with_placeholder(placeholder)),
            _ => Some(self.account.as_ref()?.with_placeholder(placeholder, &self.settings.token_url)),
        }
    }

    /// Takes in how a client asks. Where the contract names the scopes, the client's own are left out.
    pub(crate) fn note(&self, mut manner: Manner) {
        let state = &mut *lock(&self.state);
        let earlier = std::mem::take(&mut state.manner.scopes);
        let most = if self.settings.scopes.is_empty() { MOST_SCOPES } else { 0 };
        if !matches!(self.settings.flow, Flow::Client) {
            manner.audience.clear();
        }
        manner.scopes.retain(|scope| !earlier.contains(scope));
        manner.scopes = earlier.into_iter().chain(manner.scopes).take(most).collect();
        state.manner = manner;
    }

    /// The supervisor asks as the gateway's process has noted.
    pub(crate) fn learn(&self, manner: Manner) {
        lock(&self.state).manner = manner;
    }

    /// There is a token, and a client has since asked for more than it may do.
    pub(crate) fn lacks_a_scope(&self) -> bool {
        let state = lock(&self.state);
        state.file.access_token().is_some()
            && !(state.manner.scopes.is_subset(&state.granted) && state.manner.audience == state.granted_for)
    }

    fn client_id(&self, state: &Tokens) -> Option<String> {
        let in_file = state.file.client_id().map(str::to_owned);
        self.settings.client_id.clone().or(in_file).or(state.manner.client_id.clone())
    }

    /// With no client id known, an old token is left for a client to renew.
    pub(crate) fn is_due(&self) -> bool {
        let lacks_a_scope = self.lacks_a_scope();
        let state = lock(&self.state);
        if matches!(self.settings.flow, Flow::Client) && self.client_id(&state).is_none() {
            return false;
        }
        let is_over = state.expiry.is_some_and(|expiry| expiry < file::after(MARGIN));
        lacks_a_scope || state.file.access_token().is_none() || (is_over && self.client_id(&state).is_some())
    }

    /// Keeps other runs from spending the same refresh token, and takes up one that they have stored.
    pub(crate) fn lock_file(&self) -> io::Result<Option<File>> {
        let Flow::Refresh { .. } = self.settings.flow else { return Ok(None) };
        let folder = File::open(self.file.parent().unwrap_or(&self.file))?;
        folder.lock()?;
        let (stored, mut state) = (TokenFile::read(&self.file)?, lock(&self.state));
        if stored.refresh_token() != state.file.refresh_token() {
            (state.expiry, state.file) = (stored.expiry(), stored);
        }
        Ok(Some(folder))
    }

    /// The real request for a new token.
    pub(crate) fn request(&self) -> io::Result<hyper::Request<String>> {
        let state = lock(&self.state);
        let id = self.client_id(&state);
        let secret = state.file.client_secret().or(state.manner.client_secret.as_deref());
        let mut fields = self.grant_fields(&state)?;
        let mut request = hyper::Request::builder().header("accept", "application/json");
        if state.manner.with_basic && self.account.is_none() {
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
        } else if self.account.is_none() {
            fields.extend(id.map(|id| ("client_id", id)));
            fields.extend(secret.map(|secret| ("client_secret", secret.to_owned())));
        }
        let request = match state.manner.in_json {
            true => {
                request.header(CONTENT_TYPE, "application/json").body(Value::from_iter(fields).to_string())
            }
            false => request
                .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
                .body(form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()),
        };
        request.map_err(io::Error::other)
    }

    fn grant_fields<'a>(&self, state: &'a Tokens) -> io::Result<Vec<(&'a str, String)>> {
        let scopes = Vec::from_iter(self.settings.scopes.iter().chain(&state.manner.scopes).cloned());
        let scope = (!scopes.is_empty()).then(|| scopes.join(" "));
        let (grant, mut fields) = match (&self.settings.flow, &self.account) {
            (Flow::ServiceAccount { subject, .. }, Some(account)) => {
                let signed =
                    account.assertion(&self.settings.token_url, scope.as_deref(), subject.as_deref())?;
                (jwt::GRANT, vec![("assertion", signed)])
            }
            (Flow::Client, _) => {
                let audience = state.manner.audience.iter().map(|(name, text)| (name.as_str(), text.clone()));
                ("client_credentials", audience.chain(scope.map(|scope| ("scope", scope))).collect())
            }
            _ => ("refresh_token", vec![("refresh_token", state.file.refresh_token().to_owned())]),
        };
        fields.insert(0, ("grant_type", grant.to_owned()));
        Ok(fields)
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
        (state.expiry, state.granted) = (Some(expiry), state.manner.scopes.clone());
        state.granted_for = state.manner.audience.clone();
        let is_stored = matches!(self.settings.flow, Flow::Refresh { .. });
        Ok((is_stored && spent != state.file.refresh_token()).then_some(Rotation { spent, reply, expiry }))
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
            ("token_type", json!("Bearer")),
            ("expires_in", json!(life)),
        ];
        let refresh = matches!(self.settings.flow, Flow::Refresh { .. }).then(|| placeholder.to_owned());
        // With no scope, Claude Code does not keep the token, and asks again before each call.
        let known = [
            ("refresh_token", refresh),
            ("id_token", state.file.unsigned_identity()),
            ("scope", state.file.scope()),
        ];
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
        let grant = Grant::read(
            "T",
            &OAuth { token_url, client_id: None, scopes: Vec::new(), flow: Flow::Refresh { at: "t".into() } },
            &file,
        )
        .unwrap();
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
