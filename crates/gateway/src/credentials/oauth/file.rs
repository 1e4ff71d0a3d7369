//! An OAuth token file, in the spellings that Google's libraries and the agent CLIs write.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};

const ACCESS: &[&str] = &["access_token", "accessToken", "token"];
const REFRESH: &[&str] = &["refresh_token", "refreshToken"];
const SECRET: &[&str] = &["client_secret"];
const IN_MILLISECONDS: [&str; 2] = ["expiresAt", "expiry_date"];
/// All else is left out of a host's copy, since a file can hold secrets of other kinds.
const HARMLESS: &[&str] = &[
    "account",
    "account_id",
    "auth_mode",
    "client_id",
    "expiresAt",
    "expires_at",
    "expiry",
    "expiry_date",
    "last_refresh",
    "quota_project_id",
    "rateLimitTier",
    "scope",
    "scopes",
    "subscriptionType",
    "token_expiry",
    "token_type",
    "token_uri",
    "type",
    "universe_domain",
];
const MAX_FILE: u64 = 1 << 20;

pub(super) type Fields = Map<String, Value>;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) struct TokenFile {
    outer: Fields,
    /// The key of `outer` that the tokens stand under, if they are not at the top.
    under: Option<String>,
    tokens: Fields,
}

pub(super) fn text<'a>(fields: &'a Fields, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| fields.get(*key)?.as_str()).filter(|text| !text.is_empty())
}

/// No error quotes the file.
pub(super) fn read_object(path: &Path) -> io::Result<Fields> {
    let whole = io::read_to_string(File::open(path)?.take(MAX_FILE + 1))?;
    if whole.len() as u64 > MAX_FILE {
        return Err(io::Error::other(format!("it is larger than {}", contract::show_size(MAX_FILE))));
    }
    serde_json::from_str(whole.trim_start_matches('\u{feff}'))
        .map_err(|error| io::Error::other(format!("it is not a JSON object; see line {}", error.line())))
}

impl TokenFile {
    /// One that is never stored, for a client that has no refresh token.
    pub fn of_client(id: Option<&str>, secret: Option<&str>) -> Self {
        let known = [("client_id", id), ("client_secret", secret)].into_iter();
        let tokens = known.filter_map(|(name, text)| Some((name.to_owned(), text?.into()))).collect();
        Self { outer: Fields::new(), under: None, tokens }
    }

    /// It has the shape of the file that `gcloud` writes.
    pub fn empty() -> Self {
        let fields = [
            ("type", "authorized_user"),
            ("client_id", "none"),
            ("client_secret", "none"),
            ("refresh_token", "none"),
        ];
        let tokens = fields.into_iter().map(|(name, text)| (name.to_owned(), text.into())).collect();
        Self { outer: Fields::new(), under: None, tokens }
    }

    pub fn read(path: &Path) -> io::Result<Self> {
        let outer = read_object(path)?;
        let inner = outer.iter().filter_map(|(key, value)| Some((Some(key.clone()), value.as_object()?)));
        let (under, tokens) = [(None, &outer)]
            .into_iter()
            .chain(inner)
            .find(|(_, fields)| text(fields, REFRESH).is_some())
            .ok_or_else(|| io::Error::other("it holds no refresh token"))?;
        let tokens = tokens.clone();
        Ok(Self { outer: if under.is_some() { outer } else { Fields::new() }, under, tokens })
    }

    pub fn access_token(&self) -> Option<&str> {
        text(&self.tokens, ACCESS)
    }

    pub fn refresh_token(&self) -> &str {
        text(&self.tokens, REFRESH).unwrap_or_default()
    }

    pub fn client_id(&self) -> Option<&str> {
        text(&self.tokens, &["client_id"])
    }

    pub fn client_secret(&self) -> Option<&str> {
        text(&self.tokens, SECRET)
    }

    pub fn secrets(&self) -> Vec<String> {
        let all = [ACCESS, REFRESH, SECRET, &["id_token"]].into_iter();
        all.filter_map(|keys| text(&self.tokens, keys)).map(str::to_owned).collect()
    }

    /// An identity token without its signature tells a client who it is, and proves nothing.
    pub fn unsigned_identity(&self) -> Option<String> {
        let (claims, _) = text(&self.tokens, &["id_token"])?.rsplit_once('.')?;
        Some(format!("{claims}.unsigned"))
    }

    /// What the login may do, as a token endpoint writes it.
    pub fn scope(&self) -> Option<String> {
        match self.tokens.get("scope").or(self.tokens.get("scopes"))? {
            Value::Array(all) => Some(Vec::from_iter(all.iter().filter_map(Value::as_str)).join(" ")),
            one => one.as_str().map(str::to_owned),
        }
    }

    pub fn expiry(&self) -> Option<Timestamp> {
        let number = |key: &str| self.tokens.get(key)?.as_f64();
        let milliseconds =
            IN_MILLISECONDS.into_iter().find_map(number).or(number("expires_at").map(|s| s * 1e3));
        milliseconds.and_then(|moment| Timestamp::from_millisecond(moment as i64).ok()).or_else(|| {
            // Google's libraries write UTC, at times without saying so.
            let written = text(&self.tokens, &["expiry", "token_expiry"])?;
            written.parse().or_else(|_| format!("{written}Z").parse()).ok()
        })
    }

    /// Takes in a token endpoint's reply, under the names that the file already uses.
    pub fn update(&mut self, reply: &Fields, expiry: Timestamp) {
        for (name, keys) in
            [("access_token", ACCESS), ("refresh_token", REFRESH), ("id_token", &["id_token"])]
        {
            let key = keys.iter().find(|key| self.tokens.contains_key(**key)).unwrap_or(&name);
            self.tokens.extend(text(reply, &[name]).map(|new| ((*key).to_owned(), new.into())));
        }
        let moments = IN_MILLISECONDS.map(|key| (key, json!(expiry.as_millisecond()))).into_iter().chain([
            ("expires_at", json!(expiry.as_second())),
            ("expiry", json!(format!("{expiry:.0}"))),
            ("token_expiry", json!(format!("{expiry:.0}"))),
            ("last_refresh", json!(Timestamp::now().to_string())),
        ]);
        for (key, moment) in moments {
            if let Some(old) = self.tokens.get_mut(key).or(self.outer.get_mut(key)) {
                *old = moment;
            }
        }
    }

    /// The file as a host may have it.
    pub fn with_placeholder(&self, placeholder: &str) -> String {
        let safe = |fields: &Fields| -> Fields {
            let value = |key: &str, value: &Value| match key {
                "id_token" => self.unsigned_identity().map(Value::from),
                _ if HARMLESS.contains(&key) => Some(value.clone()),
                _ => [ACCESS, REFRESH, SECRET].concat().contains(&key).then(|| placeholder.into()),
            };
            fields.iter().filter_map(|(key, old)| Some((key.clone(), value(key, old)?))).collect()
        };
        Self { outer: safe(&self.outer), under: self.under.clone(), tokens: safe(&self.tokens) }.to_text()
    }

    fn to_text(&self) -> String {
        let mut outer = self.outer.clone();
        match &self.under {
            Some(key) => _ = outer.insert(key.clone(), self.tokens.clone().into()),
            None => outer.clone_from(&self.tokens),
        }
        format!("{:#}\n", Value::from(outer))
    }

    /// The file is whole at every moment, unless its folder takes no new one. It keeps its owner and its mode.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        use std::os::unix::fs::MetadataExt;
        let old = fs::metadata(path)?;
        let Ok(mut draft) = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path)) else {
            return fs::write(path, self.to_text());
        };
        draft.write_all(self.to_text().as_bytes())?;
        _ = std::os::unix::fs::fchown(&draft, Some(old.uid()), Some(old.gid()));
        draft.as_file().set_permissions(old.permissions())?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(path).map(drop)?)
    }
}

/// When a token that lasts `seconds` from now ends.
pub(super) fn after(seconds: i64) -> Timestamp {
    Timestamp::now().saturating_add(SignedDuration::from_secs(seconds)).unwrap_or(Timestamp::MAX)
}
