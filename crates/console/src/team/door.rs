//! Sends a stranger to the provider, takes them back, and knows them by a cookie from then on.

use std::fs::File;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use control::Home;
use evidence::SignedIn;
use hyper::header::{COOKIE, LOCATION, SET_COOKIE};
use hyper::http::request::Parts;
use report::Tone;
use report::sheet::{Cell, Sheet, Table};
use services::told_in_full;
use url::Url;

use super::provider::{Attempt, Provider};
use super::sessions::{LIFETIME, Session, Sessions};
use crate::reply::{self, Reply, field};
use crate::visitor::{Roles, Visitor};

/// With this start, a browser takes a cookie only from this very host, over HTTPS.
const SESSION: &str = "__Host-proofrange";
/// How many seconds a person has at the provider.
const TO_SIGN_IN: u64 = 900;

/// How a team's console is set up.
pub struct TeamSettings {
    pub listen: SocketAddr,
    /// The address at which people reach it.
    pub url: Url,
    /// The files of its certificates and its key. Without them, a proxy on this machine must end TLS.
    pub tls: Option<[PathBuf; 2]>,
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    pub roles: Roles,
}

pub(crate) struct Team {
    pub origin: String,
    provider: Provider,
    sessions: Sessions,
    roles: Roles,
    _announcement: File,
}

fn cookie<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    let all = head.headers.get_all(COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    all.flat_map(|line| line.split(';')).find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
}

fn with_cookie(reply: Reply, name: &str, value: &str, seconds: u64) -> Reply {
    reply::with(
        reply,
        SET_COOKIE,
        &format!("{name}={value}; Max-Age={seconds}; Path=/; Secure; HttpOnly; SameSite=Lax"),
    )
}

fn redirect(to: &str) -> Reply {
    reply::with(reply::page(303, "default-src 'none'", String::new()), LOCATION, to)
}

fn turned_away(status: u16, headline: &str, remarks: Vec<String>) -> Reply {
    let again = Cell { link: Some("/sign-in".to_owned()), .."Sign in again".into() };
    let sheet = Sheet {
        kind: "Console".to_owned(),
        subject: String::new(),
        tone: Tone::Caution,
        verdict: "Not signed in".to_owned(),
        headline: headline.to_owned(),
        remarks,
        files: Vec::new(),
        tables: vec![Table::new("What you can do", &[], [vec![again]])],
    };
    reply::page(status, "", sheet.page())
}

/// All that its operator needs to give the person a role.
fn without_a_role(SignedIn { subject, email, groups, .. }: &SignedIn) -> Reply {
    let names = email
        .iter()
        .cloned()
        .chain([format!("sub:{subject}")])
        .chain(groups.iter().map(|name| format!("group:{name}")));
    let known_as = format!(
        "Whoever runs the console can give you one. Your provider knows you as: {}.",
        Vec::from_iter(names).join(", ")
    );
    let no_email = email.is_none().then(|| {
        "It has not said that your email address is verified, so no address or domain counts for you."
            .to_owned()
    });
    turned_away(403, "you have no role in this console", [known_as].into_iter().chain(no_email).collect())
}

impl Team {
    pub fn open(home: &Home, settings: TeamSettings) -> io::Result<Self> {
        let TeamSettings { url, issuer, client_id, client_secret, roles, .. } = settings;
        let origin = url.origin().ascii_serialization();
        let provider = Provider::discover(&issuer, client_id, client_secret, format!("{origin}/callback"));
        let unusable = |error: Box<_>| {
            io::Error::other(format!("cannot use the provider {issuer}: {}", told_in_full(&*error)))
        };
        Ok(Self {
            provider: provider.map_err(unusable)?,
            sessions: Sessions(home.console().join("sessions")),
            _announcement: home.announce_console(&format!("{origin}/"))?,
            origin,
            roles,
        })
    }

    /// The roles are those of this start, whatever they were when the person signed in.
    pub fn admit(&self, head: &Parts) -> Option<Visitor> {
        let Session { name, person, console, .. } = self.sessions.find(cookie(head, SESSION)?)?;
        (console == self.origin && person.issuer == self.provider.issuer())
            .then(|| self.roles.admit(name, person))?
    }

    /// Each attempt has a cookie of its own, so that several tabs can sign in at once. `back` is a path.
    pub fn send_to_sign_in(&self, back: &str, afresh: bool) -> Reply {
        let (address, Attempt { state, nonce, verifier }) = self.provider.begin(afresh);
        let back = hex::encode(Some(back).filter(|back| back.len() < 1000).unwrap_or("/"));
        with_cookie(
            redirect(&address),
            &format!("{SESSION}-{state}"),
            &format!("{nonce}.{verifier}.{back}"),
            TO_SIGN_IN,
        )
    }

    pub fn take_back(&self, head: &Parts) -> Reply {
        let state = field(head, "state");
        let name = format!("{SESSION}-{state}");
        let Some([nonce, verifier, back]) =
            cookie(head, &name).and_then(|kept| <[&str; 3]>::try_from(Vec::from_iter(kept.split('.'))).ok())
        else {
            return turned_away(
                403,
                "this sign-in did not begin in this browser, or took too long",
                Vec::new(),
            );
        };
        let back = hex::decode(back)
            .ok()
            .and_then(|back| String::from_utf8(back).ok())
            .filter(|back| back.starts_with('/'));
        let attempt = Attempt { state, nonce: nonce.to_owned(), verifier: verifier.to_owned() };
        let reply = match [field(head, "error"), field(head, "error_description")] {
            [error, _] if error.is_empty() => {
                self.sign_in(field(head, "code"), attempt, back.as_deref().unwrap_or("/"))
            }
            words => turned_away(403, "the provider has refused", vec![words.join(" ")]),
        };
        with_cookie(reply, &name, "", 0)
    }

    fn sign_in(&self, code: String, attempt: Attempt, back: &str) -> Reply {
        let (name, person) = match self.provider.finish(code, attempt) {
            Ok(known) => known,
            Err(error) => {
                return turned_away(
                    403,
                    "the provider's answer could not be used",
                    vec![told_in_full(&*error)],
                );
            }
        };
        if self.roles.admit(name.clone(), person.clone()).is_none() {
            return without_a_role(&person);
        }
        match self.sessions.begin(&Session {
            name,
            person,
            console: self.origin.clone(),
            began: jiff::Timestamp::now(),
        }) {
            Ok(value) => {
                with_cookie(redirect(&format!("{}{back}", self.origin)), SESSION, &value, LIFETIME.as_secs())
            }
            Err(error) => turned_away(500, "the console cannot keep your session", vec![error.to_string()]),
        }
    }

    pub fn sign_out(&self, head: &Parts) -> Reply {
        match self.sessions.end(cookie(head, SESSION).unwrap_or_default()) {
            Ok(()) => with_cookie(reply::data(200, &true.into()), SESSION, "", 0),
            Err(error) => reply::refusal(500, &error.to_string()),
        }
    }
}
