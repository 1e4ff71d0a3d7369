//! Tells a setting's secret value from a plain one, by its name and by how it looks.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::shapes;

const SECRET_WORDS: &[&str] = &["CREDENTIAL", "KEY", "PASS", "PWD", "SECRET", "TOKEN"];
/// These tell of a secret only at the end of a name.
const SECRET_ENDINGS: &[&str] = &["_AUTH", "_PIN", "_PW", "_SALT"];
/// Each has one of the secret words in it, and means something else.
const INNOCENT_WORDS: &[&str] = &[
    "BYPASS",
    "CACHE_KEY",
    "COMPASS",
    "FOREIGN_KEY",
    "HOTKEY",
    "KEYBOARD",
    "KEYCLOAK",
    "KEYMAP",
    "KEYSPACE",
    "KEYWORD",
    "MAX_TOKENS",
    "MONKEY",
    "PARTITION_KEY",
    "PASSENGER",
    "PASSIVE",
    "PASSPORT",
    "PASSTHROUGH",
    "PRIMARY_KEY",
    "ROUTING_KEY",
    "SORT_KEY",
    "TOKENIZER",
];
/// A name that ends so tells where a secret is, or how it is used.
const ABOUT_A_SECRET: &[&str] = &[
    "_ALGORITHM",
    "_AUDIENCE",
    "_BACKEND",
    "_DAYS",
    "_DIR",
    "_DRIVER",
    "_ENCODER",
    "_ENDPOINT",
    "_EXPIRATION",
    "_EXPIRES_IN",
    "_EXPIRY",
    "_FILE",
    "_FORMAT",
    "_HASHER",
    "_HASHERS",
    "_HEADER",
    "_HOURS",
    "_ISSUER",
    "_LENGTH",
    "_LIFETIME",
    "_LIMIT",
    "_METHOD",
    "_MINUTES",
    "_MODE",
    "_NAME",
    "_PATH",
    "_POLICY",
    "_PREFIX",
    "_PROVIDER",
    "_REGION",
    "_ROUNDS",
    "_SCHEME",
    "_SECONDS",
    "_SIZE",
    "_TIMEOUT",
    "_TTL",
    "_TYPE",
    "_URI",
    "_URL",
];
const TEST_KEYS: &[&str] = &["sk_test_", "pk_test_", "rk_test_"];
/// Under a name that ends so, a UUID says whose something is and opens nothing.
const IDENTIFIERS: &[&str] = &["GUID", "SUBSCRIPTION", "TENANT", "UUID", "_ID"];
const SWITCHES: &[&str] = &["true", "false", "yes", "no", "on", "off", "0", "1"];
const SHORTEST_TOKEN: usize = 20;
const LONGEST_LOGIN: usize = 1024;
/// Stands where a value takes a part from a variable or a command. No text has it.
const ELSEWHERE: &str = "\0";

static REFERENCE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let variable =
        r"\$\{(?<name>[A-Za-z0-9_]+)(?::?[-=+](?<default>(?:\$\{[A-Za-z0-9_]+\}|[^}])*)|:?\?[^}]*)?\}";
    Regex::new(&[variable, r"\$[A-Z_][A-Z0-9_]*(?-u:\b)", r"\$\((?<command>[^()]*)\)"].join("|")).ok()
});

/// Whether a setting may be copied: it is a test key, or it neither is called a secret nor looks like one.
pub fn is_harmless(name: &str, value: &str) -> bool {
    let value = unquoted(value);
    let is_nothing = value.is_empty() || TEST_KEYS.iter().any(|test| value.starts_with(test));
    (is_nothing || !(sounds_secret(name) || looks_secret(value))) && shapes::find(value.as_bytes()).is_none()
}

/// Whether the text holds a token or a key of a known shape.
pub fn holds_a_token(text: &str) -> bool {
    shapes::find(text.as_bytes()).is_some()
}

/// Like [`is_harmless`], for each text in a setting of any shape.
pub(crate) fn has_no_secret(name: &str, value: &Value) -> bool {
    match value {
        Value::String(text) => is_harmless(name, text),
        Value::Array(items) => items.iter().all(|item| has_no_secret(name, item)),
        Value::Object(fields) => fields.iter().all(|(name, inner)| has_no_secret(name, inner)),
        _ => true,
    }
}

/// Like [`is_harmless`], for a value as a file of settings has it, which may refer to others.
pub(super) fn is_plain(name: &str, written: &str) -> bool {
    let (name, spelt) = (name.to_uppercase(), spelt_out(written));
    let (value, ends_in) =
        (unquoted(&spelt), |endings: &[&str]| endings.iter().any(|end| name.ends_with(end)));
    let is_an_id =
        ends_in(IDENTIFIERS) && is_uuid(value) && !sounds_secret(&name) && !name.contains("SESSION");
    is_an_id
        || says_nothing(value)
        || (!sets_a_secret(value) && is_harmless(if ends_in(ABOUT_A_SECRET) { "" } else { &name }, value))
}

/// Whether text that has no name, such as a comment or a command's argument, gives a password away.
pub(super) fn tells_a_secret(written: &str) -> bool {
    let text = spelt_out(written);
    has_password(&text) || sets_a_secret(&text)
}

fn unquoted(value: &str) -> &str {
    value.trim().trim_matches(['"', '\''])
}

/// What the value itself spells out. A default counts, and so does a command that has the secret in it.
fn spelt_out(written: &str) -> String {
    let Some(reference) = written.contains('$').then(|| REFERENCE.as_ref()).flatten() else {
        return written.to_owned();
    };
    let is_literal = written.trim_start().starts_with('\'');
    let stand_in = |found: &Captures<'_>| {
        let (whole, part) = (found.get_match().as_str(), |name| found.name(name).map(|part| part.as_str()));
        match (part("name"), part("default").map(spelt_out), part("command")) {
            (Some(name), Some(default), _) if !says_nothing(&default) => format!("{name}={default}"),
            (None, ..) if is_literal => whole.to_owned(),
            (.., Some(command)) if holds_its_output(command) => whole.to_owned(),
            _ => ELSEWHERE.to_owned(),
        }
    };
    reference.replace_all(written, stand_in).into_owned()
}

fn holds_its_output(command: &str) -> bool {
    ["echo ", "printf ", "<<"].iter().any(|sign| command.contains(sign)) || !is_plain("", command)
}

/// It is empty, a switch, or made of other values.
fn says_nothing(value: &str) -> bool {
    let value = unquoted(value);
    value.is_empty()
        || SWITCHES.iter().any(|switch| value.eq_ignore_ascii_case(switch))
        || (value.contains(ELSEWHERE) && !value.contains(char::is_alphanumeric))
}

fn is_uuid(value: &str) -> bool {
    value.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && value.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}

fn sounds_secret(name: &str) -> bool {
    let name = INNOCENT_WORDS.iter().fold(name.to_uppercase(), |name, word| name.replace(word, "_"));
    SECRET_WORDS.iter().any(|word| name.contains(word))
        || SECRET_ENDINGS.iter().any(|end| name.ends_with(end))
}

fn looks_secret(value: &str) -> bool {
    let is_random = |word: &str| word.len() >= 12 && word.contains(|c: char| c.is_ascii_digit());
    has_password(value) || value.split(|c: char| !c.is_alphanumeric()).any(is_random)
}

/// Whether the text has `user:password@`, in a URL or as a database's driver takes it with no scheme.
fn has_password(text: &str) -> bool {
    let is_of_a_token = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    let ends_in_one = |before: &str| {
        let login = match before.rsplit_once("://") {
            Some((_, login)) => login,
            None => before.rsplit(char::is_whitespace).next().unwrap_or_default(),
        };
        let Some((user, password)) = login.split_once(':') else {
            // Some services take a token in the user's place.
            return before.contains("://")
                && login.len() >= SHORTEST_TOKEN
                && login.chars().all(is_of_a_token);
        };
        let is_a_port = password.split_once(['/', '?']).is_some_and(|(port, _)| port.parse::<u16>().is_ok());
        let is_an_address = user.contains('/') || user.ends_with("mailto") || is_a_port;
        !is_an_address && !says_nothing(password)
    };
    text.match_indices('@')
        .filter_map(|(at, _)| text.get(text.floor_char_boundary(at.saturating_sub(LONGEST_LOGIN))..at))
        .any(ends_in_one)
}

/// Whether the text sets a secret within itself, as a connection string, a query or a comment can.
fn sets_a_secret(text: &str) -> bool {
    const GAPS: [char; 5] = [' ', ';', '&', '?', '\n'];
    text.split('=').zip(text.split('=').skip(1)).any(|(before, after)| {
        let is_unset =
            !after.is_empty() && after.trim_start().split([' ', ';', '&']).next().is_some_and(says_nothing);
        before.trim_end().rsplit(GAPS).next().is_some_and(sounds_secret) && !is_unset
    })
}
