//! A mail client's login. In a request it is an `Authorization` header, and so is judged and swapped as one.

use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::HeaderMap;
use hyper::header::{AUTHORIZATION, HeaderValue};

use super::lines::Lines;
use crate::message::headers::{basic, text};

/// A token does not say whose it is.
const USER: &str = "mail-user";

#[derive(Clone)]
#[cfg_attr(test, derive(Debug, PartialEq))]
pub(super) enum Login {
    Password { user: String, password: String },
    Token { user: String, token: String },
}

#[derive(Clone, Copy)]
pub(super) enum Mechanism {
    Plain,
    Login,
    OAuth,
}

impl Login {
    /// Asks the client for what `first` lacks. `prompt` starts a server's question. `None` if the answers are no login.
    pub async fn ask(
        client: &mut Lines,
        prompt: &str,
        mechanism: Mechanism,
        first: Option<Vec<u8>>,
    ) -> io::Result<Option<Self>> {
        let mut ask = async |question: &str| {
            client.say(&format!("{prompt} {}", STANDARD.encode(question))).await?;
            io::Result::Ok(STANDARD.decode(client.read().await?.trim_ascii()).ok())
        };
        let first = match (first, mechanism) {
            (Some(first), _) => Some(first),
            (None, Mechanism::Login) => ask("Username:").await?,
            (None, _) => ask("").await?,
        };
        let Some(first) = first.and_then(|first| String::from_utf8(first).ok()) else { return Ok(None) };
        Ok(match mechanism {
            Mechanism::Plain => Self::of_plain(&first),
            Mechanism::OAuth => Self::of_oauth(&first),
            Mechanism::Login => {
                let password = ask("Password:").await?.and_then(|password| String::from_utf8(password).ok());
                password.and_then(|password| Self::password(&first, &password))
            }
        })
    }

    pub fn password(user: &str, password: &str) -> Option<Self> {
        let is_plain = !user.contains(':') && ![user, password].concat().contains(char::is_control);
        is_plain.then(|| Self::Password { user: user.to_owned(), password: password.to_owned() })
    }

    /// The first part would have the user act for another, and is dropped.
    fn of_plain(text: &str) -> Option<Self> {
        let [_, user, password] = Vec::from_iter(text.split('\0'))[..] else { return None };
        Self::password(user, password)
    }

    fn of_oauth(text: &str) -> Option<Self> {
        let field = |start| text.split('\x01').find_map(|part| part.strip_prefix(start));
        let field = |start| field(start).filter(|value| !value.contains(char::is_control)).map(str::to_owned);
        Some(Self::Token { user: field("user=")?, token: field("auth=Bearer ")? })
    }

    /// The one answer of the mechanism PLAIN, or of XOAUTH2.
    pub fn answer(&self) -> String {
        match self {
            Self::Password { user, password } => format!("\0{user}\0{password}"),
            Self::Token { user, token } => format!("user={user}\x01auth=Bearer {token}\x01\x01"),
        }
    }

    pub fn headers(&self) -> HeaderMap {
        let named = match self {
            Self::Password { user, password } => {
                vec![(
                    AUTHORIZATION.as_str(),
                    format!("Basic {}", STANDARD.encode(format!("{user}:{password}"))),
                )]
            }
            Self::Token { user, token } => {
                vec![(AUTHORIZATION.as_str(), format!("Bearer {token}")), (USER, user.clone())]
            }
        };
        let header = |(name, value): (&str, String)| {
            Some((name.parse().ok()?, HeaderValue::from_bytes(value.as_bytes()).ok()?))
        };
        named.into_iter().filter_map(header).collect()
    }

    pub fn in_headers(headers: &HeaderMap) -> Option<Self> {
        let value = headers.get(AUTHORIZATION)?;
        match basic(value) {
            Some(pair) => pair.split_once(':').and_then(|(user, password)| Self::password(user, password)),
            None => Some(Self::Token {
                user: text(headers.get(USER)?),
                token: text(value).strip_prefix("Bearer ")?.to_owned(),
            }),
        }
    }
}

#[test]
fn a_login_comes_back_whole_from_its_answer_and_from_its_headers() {
    let password = Login::password("zoë@shop.test", "a b:c").unwrap();
    let token = Login::Token { user: "zoë@shop.test".into(), token: "a.b-c".into() };
    assert_eq!(Login::of_plain(&password.answer()).as_ref(), Some(&password));
    assert_eq!(Login::of_oauth(&token.answer()).as_ref(), Some(&token));
    for login in [password, token] {
        assert_eq!(Login::in_headers(&login.headers()), Some(login));
    }
    assert_eq!(Login::of_plain("\0user\0a\r\nRSET"), None);
}
