//! Takes the logins out of a package manager's settings, and leaves its mirrors and its other choices.

use gateway::Vault;
use regex::{Captures, Regex};

use super::shapes::is_secret_text;
use super::values::is_plain;

/// A range has no proxy, and trusts only its own CA.
const ABOUT_THE_NETWORK: &[&str] = &[
    "cafile",
    "cainfo",
    "cert",
    "http_proxy",
    "http-proxy",
    "https_proxy",
    "https-proxy",
    "proxy",
    "ssl_verify",
];

/// Gives the text of an INI, TOML, YAML, XML, JSON or shell file without what may be secret.
pub(crate) fn without_logins(text: &str, vault: &Vault) -> Result<String, regex::Error> {
    let start = text.trim_start_matches('\u{feff}').trim_start();
    let without_users = Regex::new(r#"://[^/\s"'<]+@"#)?.replace_all(text, "://");
    let without_users = without_tokens_in_paths(&without_users)?;
    let (cleaned, nothing) = match start.chars().next() {
        Some('<') => (of_xml(&without_users)?, "<settings/>\n"),
        Some('{') => (String::new(), "{}\n"),
        _ => (without_users.split_inclusive('\n').filter(|line| is_a_plain_line(line, vault)).collect(), ""),
    };
    Ok(if cleaned.is_empty() || is_secret_text(&cleaned, vault) { nothing.to_owned() } else { cleaned })
}

/// Some registries take their token as a part of the path.
fn without_tokens_in_paths(text: &str) -> Result<String, regex::Error> {
    let is_a_token = |part: &str| {
        let has = |kind: fn(&u8) -> bool| part.bytes().filter(kind).count() >= 3;
        let is_mixed =
            has(u8::is_ascii_digit) || (has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase));
        part.len() >= 16 && part.bytes().all(|byte| byte.is_ascii_alphanumeric()) && is_mixed
    };
    let hide = |url: &Captures<'_>| {
        Vec::from_iter(
            url.get_match().as_str().split('/').map(|part| if is_a_token(part) { "hidden" } else { part }),
        )
        .join("/")
    };
    Ok(Regex::new(r#"://[^\s"'<]+"#)?.replace_all(text, hide).into_owned())
}

/// Whether an HTTP address in this text has a user or a token before its host.
pub(crate) fn has_a_login_in_a_url(text: &str) -> bool {
    let mut addresses =
        text.split("http").skip(1).filter_map(|rest| rest.trim_start_matches('s').strip_prefix("://"));
    addresses.any(|rest| rest.split(['/', '"', ' ', '\n']).next().is_some_and(|host| host.contains('@')))
}

fn is_a_plain_line(line: &str, vault: &Vault) -> bool {
    let Some((name, value)) = line.split_once('=').or(line.split_once(": ")).or(line.trim().split_once(' '))
    else {
        return !is_secret_text(line, vault);
    };
    let name =
        name.trim_start_matches(['#', ';', ' ']).trim_start_matches("export ").trim().trim_matches('"');
    // The name of npm's login is the registry's address, and then the kind of login.
    let name = name.rsplit(':').next().unwrap_or(name);
    !ABOUT_THE_NETWORK.contains(&name.to_lowercase().as_str())
        && !name.starts_with("_auth")
        && is_plain(name, value.trim())
        && !is_secret_text(line, vault)
}

fn of_xml(text: &str) -> Result<String, regex::Error> {
    let text = Regex::new(r"(?s)<!--.*?-->")?.replace_all(text, "");
    let text = Regex::new(r"(?s)<servers>.*?</servers>|<proxies>.*?</proxies>")?.replace_all(&text, "");
    let emptied = |element: &Captures<'_>| {
        let (whole, [name, value]) = element.extract();
        if is_plain(name, value.trim()) { whole.to_owned() } else { format!("<{name}></") }
    };
    Ok(Regex::new(r"<([^<>/ ]+)>([^<]*)</")?.replace_all(&text, emptied).into_owned())
}
