//! Tells another account's credential from the run's own, in the places where clients put one.

use std::collections::HashSet;
use std::sync::Mutex;

use contract::UrlHost;
use hyper::HeaderMap;
use hyper::header::{COOKIE, HeaderValue, SET_COOKIE};
use percent_encoding::percent_decode_str;

use crate::lock;
use crate::vault::{Secret, basic, text};

const HEADERS: &[&str] =
    &["authorization", "api-key", "private-token", "x-api-key", "x-auth-token", "x-goog-api-key"];
/// In a query or a body, without case, `_` or `-`.
const FIELDS: &[&str] = &["accesstoken", "apikey", "apitoken", "authtoken", "oauthtoken", "privatetoken"];
/// `?key=colour` is no credential, and neither is `theme=dark` among the cookies.
const SHORTEST_KEY: usize = 16;
/// A cookie with one of these in its name is a login, however short it is.
const LOGIN_WORDS: &[&str] =
    &["auth", "jwt", "key", "login", "pass", "remember", "secret", "sess", "sid", "token"];
/// Stripe takes a card as `token`.
const CARD_TOKENS: [&str; 2] = ["tok_", "btok_"];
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

    /// Whether anything but a placeholder stands where a credential goes.
    pub fn head_has_another(&self, url: &contract::Url, headers: &HeaderMap) -> bool {
        let is_another = |(name, value): (&str, &str)| {
            let name = plain(&percent_decode_str(name).decode_utf8_lossy());
            let is_a_key = name == "key" && value.len() >= SHORTEST_KEY;
            (is_a_key || FIELDS.contains(&name.as_str())) && !self.is_ours(value)
        };
        HEADERS.iter().flat_map(|name| headers.get_all(*name)).any(|value| !self.header_is_ours(value))
            || url.query().split('&').filter_map(|pair| pair.split_once('=')).any(is_another)
            || headers.get_all(COOKIE).iter().any(|header| self.has_another_login(&url.host, &text(header)))
    }

    /// The same for a field at the top of a form or a JSON object.
    pub fn field_is_another(&self, name: &str, value: &str) -> bool {
        let is_a_credential = match plain(name).as_str() {
            "token" => {
                value.len() >= Secret::SHORTEST && !CARD_TOKENS.iter().any(|kind| value.starts_with(kind))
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

    fn has_another_login(&self, host: &UrlHost, header: &str) -> bool {
        let (host, known) = (host.to_string(), lock(&self.cookies));
        crumbs(header).any(|(name, value)| {
            let is_named = LOGIN_WORDS.iter().any(|word| name.to_lowercase().contains(word));
            (value.len() >= SHORTEST_KEY || (is_named && !value.is_empty()))
                && !self.is_ours(value)
                && !domains(&host).any(|domain| known.contains(&digest(domain, name, value)))
        })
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
        let is_another = |cookie| accounts.has_another_login(&host("api.a.test"), cookie);
        assert_eq!(["session=one", "theme=dark; session=two", "token=ours"].map(is_another), [false; 3]);
        assert_eq!(["session=three", "session=four", "a=b; d=0123456789abcdef"].map(is_another), [true; 3]);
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
