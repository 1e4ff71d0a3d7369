//! Tells another account's credential from the run's own, in the places where clients put one.

use std::collections::HashSet;
use std::sync::Mutex;

use contract::UrlHost;
use hyper::HeaderMap;
use hyper::header::{COOKIE, HeaderValue, SET_COOKIE};
use percent_encoding::percent_decode_str;

use super::aws::Claim;
use super::vault::Secret;
use crate::message::headers::{basic, text};
use crate::sync::lock;

const HEADERS: &[&str] =
    &["authorization", "api-key", "private-token", "x-api-key", "x-auth-token", "x-goog-api-key"];
/// In a query or a body, without case, `_` or `-`.
const FIELDS: &[&str] = &[
    "accesstoken",
    "apikey",
    "apitoken",
    "authtoken",
    "awsaccesskeyid",
    "oauthtoken",
    "privatetoken",
    "xamzcredential",
];
/// `?key=colour` is no credential, and neither is `theme=dark` among the cookies.
const SHORTEST_KEY: usize = 16;
/// A cookie with one of these in its name is a login, however short it is.
const LOGIN_WORDS: &[&str] =
    &["auth", "jwt", "key", "login", "pass", "remember", "secret", "sess", "sid", "token"];
/// Stripe takes a card as `token`.
const CARD_TOKENS: [&str; 2] = ["tok_", "btok_"];
/// In letters or digits. A longer run is no word, and no date or time.
const LONGEST_WORD: usize = 15;
/// `q4` and `v2` mix letters with digits, and are still no key.
const LONGEST_TAG: usize = 4;
const MAX_COOKIES: usize = 1 << 16;

pub(crate) struct Accounts {
    placeholders: Vec<String>,
    /// A digest of each cookie that a server has set in this run, with the domain that it is for.
    cookies: Mutex<HashSet<String>>,
}

fn plain(name: &str) -> String {
    name.to_lowercase().replace(['_', '-'], "")
}

fn digest(domain: &str, name: &str, value: &str) -> String {
    evidence::digest(format!("{domain} {name}={value}").as_bytes())
}

/// The names and values of a `Cookie` or `Set-Cookie` header.
fn crumbs(header: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = header.split(';').map(|crumb| crumb.split_once('=').unwrap_or(("", crumb)));
    pairs.map(|(name, value)| (name.trim(), value.trim().trim_matches('"')))
}

fn is_a_word(text: &str) -> bool {
    let rest = || text.chars().skip(1);
    let is_regular = rest().all(char::is_lowercase) || rest().all(char::is_uppercase);
    text.chars().count() <= LONGEST_WORD && text.chars().all(char::is_alphabetic) && is_regular
}

/// Whether a value is long and random, as a key is, and not a file's path or a row of words and numbers.
fn looks_like_a_key(value: &str) -> bool {
    let value = percent_decode_str(value).decode_utf8_lossy();
    let is_a_number =
        |part: &str| part.len() <= LONGEST_WORD && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_plain = |part: &str| part.len() <= LONGEST_TAG || is_a_word(part) || is_a_number(part);
    let has_an_extension =
        value.rsplit_once('.').is_some_and(|(_, end)| end.len() <= LONGEST_TAG || is_a_word(end));
    let is_a_path = value.contains('/') && has_an_extension;
    let parts: Vec<&str> = value.split(|c: char| !c.is_alphanumeric()).collect();
    // Some keys are written in short groups, with no word among them.
    let has_a_word = parts.iter().any(|part| part.len() >= LONGEST_TAG && is_a_word(part));
    let is_a_phrase = has_a_word && parts.into_iter().all(is_plain);
    value.len() >= SHORTEST_KEY && !is_a_path && !is_a_phrase
}

/// How a denial names the place of a credential.
pub(crate) fn place(kind: &str, name: &str) -> String {
    format!("the {kind} `{}`", name.chars().take(100).collect::<String>())
}

/// The host, and each name that it lies under.
fn domains(host: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(host), |name| Some(name.split_once('.')?.1))
}

impl Accounts {
    pub fn new<'a>(placeholders: impl Iterator<Item = &'a str>) -> Self {
        Self { placeholders: placeholders.map(str::to_owned).collect(), cookies: Mutex::default() }
    }

    fn is_ours(&self, text: &str) -> bool {
        self.placeholders.iter().any(|placeholder| placeholder == text)
    }

    /// The first place where a credential goes, and anything but a placeholder stands.
    pub fn another_in_head(&self, url: &contract::Url, headers: &HeaderMap) -> Option<String> {
        let is_signed_by_us =
            Claim::of(url.query(), headers).is_some_and(|claim| self.is_ours(&claim.key_id));
        let is_another = |(name, value): &(&str, &str)| {
            let name = plain(&percent_decode_str(name).decode_utf8_lossy());
            let is_a_key = name == "key" && looks_like_a_key(value);
            match name.as_str() {
                "xamzcredential" => !is_signed_by_us,
                name => {
                    (is_a_key || FIELDS.contains(&name))
                        && !self.is_ours(&percent_decode_str(value).decode_utf8_lossy())
                }
            }
        };
        let has_another = |name: &&&str| {
            !(is_signed_by_us && **name == "authorization")
                && headers.get_all(**name).iter().any(|value| !self.header_is_ours(value))
        };
        let mut pairs = url.query().split('&').filter_map(|pair| pair.split_once('='));
        let mut cookies = headers.get_all(COOKIE).iter();
        (HEADERS.iter().find(has_another).map(|name| place("header", name)))
            .or_else(|| pairs.find(is_another).map(|(name, _)| place("query's field", name)))
            .or_else(|| cookies.find_map(|header| self.another_login(&url.host, &text(header))))
    }

    /// Whether a field at the top of a form or a JSON object is such a place.
    pub fn field_is_another(&self, name: &str, value: &str) -> bool {
        let is_a_credential = match plain(name).as_str() {
            "token" => {
                value.len() >= Secret::SHORTEST
                    && !is_a_word(value)
                    && !CARD_TOKENS.iter().any(|kind| value.starts_with(kind))
            }
            name => FIELDS.contains(&name) && !value.is_empty(),
        };
        is_a_credential && !self.is_ours(value)
    }

    fn header_is_ours(&self, value: &HeaderValue) -> bool {
        match basic(value) {
            Some(pair) => pair.split_once(':').is_some_and(|(user, password)| {
                self.is_ours(password)
                    || (self.is_ours(user) && matches!(password, "" | "x" | "X" | "x-oauth-basic"))
            }),
            None => match text(value).split_whitespace().collect::<Vec<_>>().as_slice() {
                [] => true,
                [token] => self.is_ours(token),
                [scheme, token] => scheme.len() < 16 && self.is_ours(token.trim_start_matches("token=")),
                _ => false,
            },
        }
    }

    fn another_login(&self, host: &UrlHost, header: &str) -> Option<String> {
        let (host, known) = (host.to_string(), lock(&self.cookies));
        let is_another = |&(name, value): &(&str, &str)| {
            let is_named = LOGIN_WORDS.iter().any(|word| name.to_lowercase().contains(word));
            (looks_like_a_key(value) || (is_named && !value.is_empty()))
                && !self.is_ours(value)
                && !domains(&host).any(|domain| known.contains(&digest(domain, name, value)))
        };
        crumbs(header).find(is_another).map(|(name, _)| place("cookie", name))
    }

    /// A cookie that a server sets is the run's own there, as it would be in a browser.
    pub fn note_cookies(&self, host: &UrlHost, headers: &HeaderMap) {
        for header in headers.get_all(SET_COOKIE).iter().map(text) {
            let (host, mut crumbs) = (host.to_string(), crumbs(&header));
            let Some((name, value)) = crumbs.next() else { continue };
            let stated = crumbs.find(|(key, _)| key.eq_ignore_ascii_case("domain")).unwrap_or_default().1;
            let domain = domains(&host).find(|own| own.eq_ignore_ascii_case(stated.trim_start_matches('.')));
            let mut known = lock(&self.cookies);
            if known.len() < MAX_COOKIES {
                known.insert(digest(domain.unwrap_or(&host), name, value));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_cookie_is_the_runs_own_only_where_a_server_has_set_it() {
        let accounts = Accounts::new(["ours"].into_iter());
        let host = |name| UrlHost::parse(name).unwrap();
        for (server, cookie) in [
            ("api.a.test", "session=one; Path=/"),
            ("login.a.test", "session=two; Domain=.a.test"),
            ("login.a.test", "session=three"),
            ("b.test", "session=four; Domain=a.test"),
        ] {
            accounts
                .note_cookies(&host(server), &HeaderMap::from_iter([(SET_COOKIE, cookie.parse().unwrap())]));
        }
        let is_another = |cookie| accounts.another_login(&host("api.a.test"), cookie).is_some();
        assert_eq!(["session=one", "theme=dark; session=two", "token=ours"].map(is_another), [false; 3]);
        assert_eq!(["session=three", "session=four", "a=b; d=0123456789abcdef"].map(is_another), [true; 3]);
    }

    #[test]
    fn paths_and_words_are_no_keys_and_a_denial_names_the_place() {
        let accounts = Accounts::new(["ours"].into_iter());
        let places = |value: &str| {
            let url = |query: &str| contract::Url::parse(&format!("https://a.test/?{query}")).unwrap();
            let cookie = HeaderMap::from_iter([(COOKIE, format!("tz={value}").parse().unwrap())]);
            let in_query = accounts.another_in_head(&url(&format!("key={value}")), &HeaderMap::new());
            [in_query, accounts.another_in_head(&url(""), &cookie)]
        };
        for data in [
            "reports/2026/december.csv",
            "up%2F3f2a9c0d11%2Fa.png",
            "America/Los_Angeles",
            "user_settings_v2",
        ] {
            assert_eq!(places(data), [None, None], "{data}");
        }
        for key in [
            "dummyKey_9f8e7d6c5b4a",
            "dUmMy/K7MDENG/bPxRfiCY",
            "3f2a9c0d-11aa-4bbb-8ccc-0123456789ab",
            "a1b2-c3d4-e5f6-a7b8",
        ] {
            assert_eq!(
                places(key).map(Option::unwrap),
                ["the query's field `key`", "the cookie `tz`"],
                "{key}"
            );
        }
        assert!(!accounts.field_is_another("token", "identifier"));
    }

    #[test]
    fn a_field_is_a_credential_by_its_name() {
        let accounts = Accounts::new(["our-placeholder"].into_iter());
        let is_another = |(name, value)| accounts.field_is_another(name, value);
        assert_eq!(
            [("accessToken", "a"), ("API_KEY", "a"), ("token", "dummy-other")].map(is_another),
            [true; 3]
        );
        let innocent =
            [("token", "our-placeholder"), ("token", "tok_visa_debit"), ("page_token", "dummy-other")];
        assert_eq!(innocent.map(is_another), [false; 3]);
    }
}
