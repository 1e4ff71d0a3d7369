//! Takes the secrets out of files of settings that a project cannot do without.

use contract::dotenv::{self, Entry};
use gateway::Vault;

use super::{is_secret_text, shapes};

const SECRET_WORDS: &[&str] = &["CREDENTIAL", "KEY", "PASS", "PWD", "SECRET", "TOKEN"];
/// These tell of a secret only at the end of a name.
const SECRET_ENDINGS: &[&str] = &["_AUTH", "_PIN", "_PW", "_SALT"];
/// Each has one of the secret words in it, and means something else.
const INNOCENT_WORDS: &[&str] = &[
    "BYPASS",
    "COMPASS",
    "KEYBOARD",
    "KEYCLOAK",
    "KEYSPACE",
    "KEYWORD",
    "MAX_TOKENS",
    "PASSENGER",
    "PASSPORT",
    "TOKENIZER",
];
/// A name that ends so tells where a secret is, or how it is used.
const ABOUT_A_SECRET: &[&str] = &[
    "_ALGORITHM",
    "_DAYS",
    "_DIR",
    "_ENDPOINT",
    "_EXPIRES_IN",
    "_EXPIRY",
    "_FILE",
    "_HEADER",
    "_LENGTH",
    "_LIMIT",
    "_MINUTES",
    "_NAME",
    "_PATH",
    "_PREFIX",
    "_SECONDS",
    "_TTL",
    "_URL",
];
const TEST_KEYS: &[&str] = &["sk_test_", "pk_test_", "rk_test_"];

/// Whether a setting may be copied: it is a test key, or it neither is called a secret nor looks like one.
pub fn is_harmless(name: &str, value: &str) -> bool {
    let value = value.trim().trim_matches(['"', '\'']);
    let is_nothing = value.is_empty() || TEST_KEYS.iter().any(|test| value.starts_with(test));
    (is_nothing || !(sounds_secret(name) || looks_secret(value))) && shapes::find(value.as_bytes()).is_none()
}

fn sounds_secret(name: &str) -> bool {
    let name = INNOCENT_WORDS.iter().fold(name.to_uppercase(), |name, word| name.replace(word, "_"));
    SECRET_WORDS.iter().any(|word| name.contains(word))
        || SECRET_ENDINGS.iter().any(|end| name.ends_with(end))
}

fn looks_secret(value: &str) -> bool {
    let is_random = |word: &str| word.len() >= 12 && word.contains(|c: char| c.is_ascii_digit());
    has_login(value) || value.split(|c: char| !c.is_alphanumeric()).any(is_random)
}

fn has_login(text: &str) -> bool {
    text.contains("://") && text.contains('@')
}

/// Whether the text sets a secret within itself, as a connection string, a query or a comment can.
fn sets_a_secret(text: &str) -> bool {
    let mut names = text
        .rsplit('=')
        .skip(1)
        .filter_map(|before| before.trim_end().rsplit([' ', ';', '&', '?', '\n']).next());
    names.any(sounds_secret)
}

pub(super) fn is_dotenv(name: &str) -> bool {
    let is_named_so = name.ends_with(".env")
        || [".env.", ".env-", ".env_", ".envrc", ".flaskenv", ".dev.vars"]
            .iter()
            .any(|start| name.starts_with(start));
    is_named_so && !["example", "sample", "template", ".dist"].iter().any(|end| name.ends_with(end))
}

/// Every name stays, and so does each value that is no secret. A setting that is commented out counts like
/// any other.
pub(super) fn clean_dotenv(text: &str, vault: &Vault) -> String {
    let mut cleaned = String::new();
    for entry in dotenv::entries(text) {
        cleaned += entry.head;
        cleaned += match is_secret_text(&[entry.head, entry.value].concat(), vault) || !is_plain(&entry) {
            true => entry.value.split_at(entry.value.trim_end_matches(['\r', '\n']).len()).1,
            false => entry.value,
        };
    }
    cleaned
}

fn is_plain(entry: &Entry<'_>) -> bool {
    if has_login(entry.value) || sets_a_secret(entry.value) {
        return false;
    }
    let (quote, value) = entry.unquoted().unwrap_or((None, entry.value));
    let is_a_switch = ["true", "false", "yes", "no", "on", "off", "0", "1"].contains(&&*value.to_lowercase());
    let is_a_reference = quote != Some('\'')
        && value
            .strip_prefix("${")
            .and_then(|rest| rest.strip_suffix('}'))
            .is_some_and(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
    let is_about_one = ABOUT_A_SECRET.iter().any(|end| entry.name.to_uppercase().ends_with(end));
    entry.name.is_empty()
        || is_a_switch
        || is_a_reference
        || is_harmless(if is_about_one { "" } else { entry.name }, value)
}

pub(super) fn clean_git_config(text: &str, vault: &Vault) -> String {
    let without_login = |line: &str| match line.split_once("://") {
        Some((before, rest)) if before.ends_with("http") || before.ends_with("https") => {
            let host_starts =
                rest.split('/').next().and_then(|authority| authority.rfind('@')).map_or(0, |at| at + 1);
            format!("{before}://{}", rest.get(host_starts..).unwrap_or_default())
        }
        _ => line.to_owned(),
    };
    let is_safe = |line: &String| {
        let key = line.trim_start().to_lowercase();
        !["extraheader", "password", "token"].iter().any(|secret| key.starts_with(secret))
            && !is_secret_text(line, vault)
    };
    text.split_inclusive('\n').map(without_login).filter(is_safe).collect()
}
