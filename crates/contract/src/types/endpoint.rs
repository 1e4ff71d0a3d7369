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
}

impl Scheme {
    /// The port that a URL means if it names none. Raw TCP has none, and gives 0.
    pub fn default_port(self) -> u16 {
        match self {
            Self::Http => 80,
            Self::Https => 443,
            Self::Tcp => 0,
        }
    }
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Http => "http",
            Self::Https => "https",
            Self::Tcp => "tcp",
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

    /// Whether it selects `inner`. A scheme on every port takes in raw TCP too, which could carry it.
    pub fn contains(self, inner: Self) -> bool {
        self == inner || (self.is_on_every_port() && [self.scheme, Scheme::Tcp].contains(&inner.scheme))
    }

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
