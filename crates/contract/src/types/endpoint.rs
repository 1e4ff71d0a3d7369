//! A port, and what is spoken on it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::syntax::{Parsed, Problem};

/// What is spoken on a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Scheme {
    /// HTTP in the clear.
    Http,
    /// HTTP over TLS.
    Https,
    /// A connection to the outside whose bytes are passed on unread.
    Tcp,
    /// Mail that is sent. The connection starts in the clear.
    Smtp,
    /// The same over TLS.
    Smtps,
    /// A mailbox. The connection starts in the clear.
    Imap,
    /// The same over TLS.
    Imaps,
    /// Git over SSH.
    Ssh,
}

impl Scheme {
    /// The port that a URL means if it names none. Raw TCP has none, and gives 0.
    pub fn default_port(self) -> u16 {
        match self {
            Self::Http => 80,
            Self::Https => 443,
            Self::Tcp => 0,
            Self::Smtp => 25,
            Self::Smtps => 465,
            Self::Imap => 143,
            Self::Imaps => 993,
            Self::Ssh => 22,
        }
    }

    /// The protocol of mail or of git that this port is usually for.
    pub fn usual_on(port: u16) -> Option<Self> {
        let is_usual = |scheme: &Self| scheme.default_port() == port || (*scheme, port) == (Self::Smtp, 587);
        [Self::Smtp, Self::Smtps, Self::Imap, Self::Imaps, Self::Ssh].into_iter().find(is_usual)
    }

    /// Whether it is HTTP.
    pub fn is_web(self) -> bool {
        matches!(self, Self::Http | Self::Https)
    }

    /// Whether it is SMTP or IMAP.
    pub fn is_mail(self) -> bool {
        matches!(self.in_the_clear(), Self::Smtp | Self::Imap)
    }

    /// The same protocol, without TLS from its first byte.
    pub fn in_the_clear(self) -> Self {
        match self {
            Self::Https => Self::Http,
            Self::Smtps => Self::Smtp,
            Self::Imaps => Self::Imap,
            other => other,
        }
    }

    /// Whether TLS comes first.
    pub fn starts_with_tls(self) -> bool {
        self != self.in_the_clear()
    }
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Http => "http",
            Self::Https => "https",
            Self::Tcp => "tcp",
            Self::Smtp => "smtp",
            Self::Smtps => "smtps",
            Self::Imap => "imap",
            Self::Imaps => "imaps",
            Self::Ssh => "ssh",
        })
    }
}

/// No contract can name this port, so it stands for them all.
const EVERY_PORT: u16 = 0;

/// A port, and what is spoken on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Endpoint {
    /// What is spoken.
    pub scheme: Scheme,
    /// The port, which in a rule may stand for all of them.
    pub port: u16,
}

impl Endpoint {
    /// The scheme on its own port.
    pub fn default_for(scheme: Scheme) -> Self {
        Self { scheme, port: scheme.default_port() }
    }

    /// The same scheme, on whatever port.
    pub(crate) fn on_every_port(self) -> Self {
        Self { port: EVERY_PORT, ..self }
    }

    /// Whether it stands for every port, as a denial with no port does.
    pub fn is_on_every_port(self) -> bool {
        self.port == EVERY_PORT
    }

    /// Whether it selects `inner`. A scheme on every port takes in raw TCP too, which could carry it. There,
    /// HTTP stands for the whole host, and so for mail and SSH.
    pub fn contains(self, inner: Self) -> bool {
        let is_akin = match inner.scheme {
            Scheme::Http | Scheme::Https => self.scheme == inner.scheme,
            Scheme::Tcp => true,
            other => self.scheme.is_web() || self.scheme.in_the_clear() == other.in_the_clear(),
        };
        self == inner || (self.is_on_every_port() && is_akin)
    }

    /// Where mail clients usually connect.
    pub(crate) const OF_MAIL: [Self; 3] = [
        Self { scheme: Scheme::Smtp, port: 587 },
        Self { scheme: Scheme::Smtps, port: 465 },
        Self { scheme: Scheme::Imaps, port: 993 },
    ];

    /// What a rule's scheme and port, each optional, stand for.
    pub(crate) fn all(scheme: Option<Scheme>, port: Option<u16>) -> Vec<Self> {
        let schemes = match (scheme, port) {
            (Some(scheme), _) => vec![scheme],
            (None, Some(80)) => vec![Scheme::Http],
            (None, Some(443)) => vec![Scheme::Https],
            (None, _) => vec![Scheme::Http, Scheme::Https],
        };
        schemes
            .into_iter()
            .map(|scheme| Self { scheme, port: port.unwrap_or(scheme.default_port()) })
            .collect()
    }
}

/// Parses a port. JSON tools may write `8000.0`.
pub(crate) fn parse_port(text: &str) -> Parsed<u16> {
    let port = text.strip_suffix(".0").unwrap_or(text).parse().ok().filter(|port| *port != 0);
    port.ok_or_else(|| Problem::new(format!("`{text}` is not a port")).help("use a number from 1 to 65535"))
}
