//! URLs, and the parts of an address as a rule writes it.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};

use serde::{Deserialize, Serialize};

use super::destination::Destination;
use super::endpoint::{Endpoint, Scheme, parse_port};
use super::hostname::{Hostname, parse_hostname};
use crate::syntax::{Parsed, Problem, ValueError};

/// The parts of `[scheme://]host[:port][/path]`, not yet checked against a contract.
pub(crate) struct UrlParts<'a> {
    pub scheme: Option<Scheme>,
    /// With its prefix length, if it is a block of addresses.
    pub host: String,
    pub port: Option<u16>,
    pub path: &'a str,
}

impl<'a> UrlParts<'a> {
    /// With `blocks`, a number right after an address is a prefix length and not a path.
    pub fn split(text: &'a str, blocks: bool) -> Parsed<Self> {
        let text = text.trim();
        let (scheme, rest) = match text.split_once("://").filter(|(scheme, _)| !scheme.contains('/')) {
            Some((name, rest)) => (Some(scheme(name)?), rest),
            None => (None, text),
        };
        let (mut authority, mut path) = split_at_path(rest);
        // So a remote can be pasted as git shows it.
        if scheme == Some(Scheme::Ssh) {
            authority = authority.strip_prefix("git@").unwrap_or(authority);
            path = path.strip_suffix(".git").unwrap_or(path);
        }
        let bare = authority.trim_matches(['[', ']']);
        let mut block = None;
        if blocks && bare.parse::<IpAddr>().is_ok() {
            let (next, after) = split_at_path(path.get(1..).unwrap_or_default());
            let (length, port) = next.split_at(next.find(':').unwrap_or(next.len()));
            if length.parse::<u32>().is_ok() {
                block = Some(format!("{bare}/{length}"));
                (authority, path) = (port, after);
            }
        }
        if authority.contains('@') {
            return Err(Problem::new("a user name or password cannot be part of this address"));
        }
        let (host, port) = match authority.rsplit_once(':') {
            _ if authority.ends_with(']') || authority.parse::<Ipv6Addr>().is_ok() => (authority, None),
            Some((host, number)) => (host, Some(parse_port(number)?)),
            None => (authority, None),
        };
        Ok(Self {
            scheme,
            host: block.unwrap_or_else(|| host.trim_matches(['[', ']']).to_owned()),
            port,
            path,
        })
    }
}

fn split_at_path(text: &str) -> (&str, &str) {
    text.split_at(text.find(['/', '?', '#']).unwrap_or(text.len()))
}

fn scheme(name: &str) -> Parsed<Scheme> {
    match name.to_ascii_lowercase().as_str() {
        "http" | "ws" => Ok(Scheme::Http),
        "https" | "wss" => Ok(Scheme::Https),
        "smtp" => Ok(Scheme::Smtp),
        "smtps" => Ok(Scheme::Smtps),
        "imap" => Ok(Scheme::Imap),
        "imaps" => Ok(Scheme::Imaps),
        "ssh" => Ok(Scheme::Ssh),
        _ => Err(Problem::new(format!("unknown scheme `{name}`"))
            .help("use http or https, or in a rule smtp, smtps, imap, imaps, ssh, tcp, udp or icmp")),
    }
}

/// The host of a URL.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum UrlHost {
    /// A name.
    Name(Hostname),
    /// An address. One that maps IPv4 into IPv6 is given as IPv4.
    Address(IpAddr),
}

impl UrlHost {
    /// Parses a name or an address, with or without brackets.
    pub fn parse(text: &str) -> Option<Self> {
        let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        match bare.parse::<IpAddr>() {
            Ok(address) => Some(Self::Address(address.to_canonical())),
            Err(_) => Hostname::parse(text).map(Self::Name),
        }
    }

    /// The host as a resolver or a certificate wants it, with no brackets.
    pub fn bare(&self) -> String {
        match self {
            Self::Name(name) => name.to_string(),
            Self::Address(address) => address.to_string(),
        }
    }
}

impl fmt::Display for UrlHost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(f),
            Self::Address(IpAddr::V4(address)) => address.fmt(f),
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }
    }
}

/// A URL whose path is kept byte for byte, since rules judge it as it was sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Url {
    /// Its host.
    pub host: UrlHost,
    /// Its scheme and its port.
    pub endpoint: Endpoint,
    /// The path and the query.
    pub target: String,
}

impl Url {
    /// Parses a URL. With no scheme, port 80 means `http` and any other `https`.
    pub fn parse(text: &str) -> Result<Self, ValueError> {
        Self::read(text).map_err(ValueError)
    }

    /// The URL that stands for raw TCP to a port.
    pub fn stream(host: UrlHost, port: u16) -> Self {
        Self { host, endpoint: Endpoint { scheme: Scheme::Tcp, port }, target: String::new() }
    }

    /// Whether it stands for raw TCP.
    pub fn is_a_stream(&self) -> bool {
        self.endpoint.scheme == Scheme::Tcp
    }

    /// Does what [`Self::parse`] does, for a reader that will point the error at its place.
    pub(crate) fn read(text: &str) -> Parsed<Self> {
        Self::from_parts(UrlParts::split(text, false)?)
    }

    pub(crate) fn from_parts(parts: UrlParts<'_>) -> Parsed<Self> {
        let host = match UrlHost::parse(&parts.host) {
            Some(host) => host,
            None => UrlHost::Name(parse_hostname(&parts.host)?),
        };
        let scheme =
            parts.scheme.unwrap_or(if parts.port == Some(80) { Scheme::Http } else { Scheme::Https });
        let target = parts.path.split('#').next().unwrap_or_default().trim_end();
        Ok(Self {
            host,
            endpoint: Endpoint { scheme, port: parts.port.unwrap_or(scheme.default_port()) },
            target: if target.starts_with('/') { target.to_owned() } else { format!("/{target}") },
        })
    }

    /// The host, and the port unless it is the scheme's own.
    pub fn authority(&self) -> String {
        match self.endpoint {
            Endpoint { scheme, port } if port == scheme.default_port() => self.host.to_string(),
            Endpoint { port, .. } => format!("{}:{port}", self.host),
        }
    }

    /// What follows the `?`, which is empty if there is none.
    pub fn query(&self) -> &str {
        self.target.split_once('?').map(|(_, query)| query).unwrap_or_default()
    }

    /// What comes before the `?`.
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}{}", self.endpoint.scheme, self.authority(), self.target)
    }
}

impl From<&UrlHost> for Destination {
    /// The destination that holds this one name or address, and nothing else.
    fn from(host: &UrlHost) -> Self {
        match host {
            UrlHost::Name(name) => Self::Name(name.clone()),
            UrlHost::Address(address) => Self::Block((*address).into()),
        }
    }
}
