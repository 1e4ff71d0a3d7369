//! Recognises live secrets in what a host would be given. It catches accidents, not everything.

use std::path::Path;
use std::sync::LazyLock;

use gateway::Vault;
use regex::bytes::Regex;
use sandbox::Found;

/// Other people's code is full of sample keys, and breaks when a file of it is missing.
const NOT_SEARCHED: &[&str] = &["node_modules", "site-packages"];
const TEST_FOLDERS: &[&str] = &["__tests__", "fixtures", "spec", "test", "testdata", "tests"];

static TOKEN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let patterns = include_str!("tokens.txt").lines().filter(|line| !line.starts_with('#'));
    Regex::new(&format!(r"(?-u)\b(?:{})", patterns.collect::<Vec<_>>().join("|"))).ok()
});
static PRIVATE_KEY: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?-u)-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]|[A-Za-z-]+: [^\n]*)+[A-Za-z0-9+/]{40}").ok()
});

fn has_token(bytes: &[u8]) -> bool {
    // A sample has one letter over and over, or says that it is one.
    let is_sample = |token: &[u8]| {
        let text = String::from_utf8_lossy(token).to_lowercase().replace('_', "-");
        ["example", "-your-", "-here", "replace", "placeholder"].iter().any(|word| text.contains(word))
            || token.windows(8).any(|run| run.iter().all(|b| Some(b) == run.first()))
    };
    bytes.len() >= 20
        && TOKEN.as_ref().is_none_or(|token| token.find_iter(bytes).any(|found| !is_sample(found.as_bytes())))
}

fn has_private_key(bytes: &[u8]) -> bool {
    bytes.len() >= 60 && PRIVATE_KEY.as_ref().is_none_or(|key| key.is_match(bytes))
}

pub(crate) fn is_secret_text(text: &str, vault: &Vault) -> bool {
    vault.occurs_in(text.as_bytes()) || has_token(text.as_bytes()) || has_private_key(text.as_bytes())
}

/// Whether a setting may be copied: it neither is called a secret nor looks like one.
pub fn is_harmless(name: &str, value: &str) -> bool {
    is_harmless_setting(&format!("{name}={value}"))
        && !has_token(value.as_bytes())
        && !has_private_key(value.as_bytes())
}

pub(crate) enum Leak {
    Whole(&'static str),
    /// The file is needed, and this is it without its secrets.
    Cleaned(Vec<u8>),
}

/// `inside` is the file's path from the top of the workspace or mount. One over 1 MiB is data, and is not searched.
pub(crate) fn in_file(found: &Found<'_>, inside: &Path, vault: &Vault) -> Option<Leak> {
    let lies_under = |names: &[&str]| inside.iter().any(|part| names.iter().any(|name| part == *name));
    if lies_under(NOT_SEARCHED) || inside.ancestors().any(|folder| folder.ends_with(".git/objects")) {
        return None;
    }
    let (bytes, name) = (found.bytes()?, found.path.file_name()?.to_string_lossy());
    if name == "config" && lies_under(&[".git"]) {
        return clean_git_config(&String::from_utf8_lossy(bytes), vault).map(Leak::Cleaned);
    }
    let is_dotenv = (name.ends_with(".env") || name == ".envrc" || name.starts_with(".env."))
        && ![".example", ".sample", ".template", ".dist"].iter().any(|end| name.ends_with(end));
    Some(Leak::Whole(if vault.occurs_in(bytes) {
        "it holds one of the run's own secrets"
    } else if has_token(bytes) {
        "it holds what looks like a live token"
    } else if !lies_under(TEST_FOLDERS) && has_private_key(bytes) {
        "it holds a private key"
    } else if is_dotenv && !String::from_utf8_lossy(bytes).lines().all(is_harmless_setting) {
        "one of its settings looks like a secret"
    } else if matches!(&*name, ".netrc" | ".git-credentials" | ".pypirc")
        || (name == ".npmrc" && String::from_utf8_lossy(bytes).lines().any(is_npm_login))
    {
        "such a file holds passwords"
    } else {
        return None;
    }))
}

/// A test key, or a setting that neither is called a secret nor looks like one. One that is commented
/// out counts like any other.
fn is_harmless_setting(line: &str) -> bool {
    let Some((name, value)) = line.split_once('=') else { return true };
    let value = value.trim().trim_matches(['"', '\'']);
    let sounds_secret =
        ["KEY", "PASS", "PWD", "SECRET", "TOKEN"].iter().any(|word| name.to_uppercase().contains(word));
    let is_random = |word: &str| word.len() >= 12 && word.contains(|c: char| c.is_ascii_digit());
    let looks_secret = (value.contains("://") && value.contains('@'))
        || value.split(|c: char| !c.is_alphanumeric()).any(is_random);
    value.is_empty()
        || ["sk_test_", "pk_test_", "rk_test_"].iter().any(|test| value.starts_with(test))
        || !(sounds_secret || looks_secret)
}

fn is_npm_login(line: &str) -> bool {
    line.split_once('=').is_some_and(|(name, value)| {
        (name.contains("_auth") || name.contains("_password")) && !value.contains("${")
    })
}

/// `None` if there is nothing to take out.
fn clean_git_config(text: &str, vault: &Vault) -> Option<Vec<u8>> {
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
    let cleaned: String = text.split_inclusive('\n').map(without_login).filter(is_safe).collect();
    (cleaned != text).then(|| cleaned.into_bytes())
}
