//! Where a rule points, and plain URLs.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use ipnet::IpNet;

use crate::error::{Parsed, Problem};
use crate::name::Hostname;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scheme {
    Http,
    Https,
    /// A connection to the outside whose bytes are passed on unread.
    Tcp,
}

impl Scheme {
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Endpoint {
    pub scheme: Scheme,
    pub port: u16,
}

impl Endpoint {
    pub fn default_for(scheme: Scheme) -> Self {
        Self { scheme, port: scheme.default_port() }
    }

    /// The same scheme, on whatever port.
    pub(crate) fn on_every_port(self) -> Self {
        Self { port: EVERY_PORT, ..self }
    }

    pub fn is_on_every_port(self) -> bool {
        self.port == EVERY_PORT
    }

    /// A scheme on every port takes in raw TCP too, which could carry it.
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

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Destination {
    /// A service, with all its names: a rule that selects one name selects them all.
    Service(Arc<[Hostname]>),
    Name(Hostname),
    /// Every name under this one.
    Under(Hostname),
    Block(IpNet),
    /// A block that overlaps a named network, and the hosts that have an address in it.
    Inside {
        block: ipnet::Ipv4Net,
        members: Arc<[Hostname]>,
    },
}

impl Destination {
    pub fn contains(&self, inner: &Self) -> bool {
        match (self, inner) {
            (Self::Under(parent), Self::Service(names)) => names.iter().any(|n| n.is_under(parent.as_str())),
            (Self::Service(names), Self::Name(name)) => names.contains(name),
            (Self::Under(parent), Self::Name(name)) => name.is_under(parent.as_str()),
            (Self::Under(parent), Self::Under(name)) => name == parent || name.is_under(parent.as_str()),
            (Self::Block(outer), Self::Block(inner)) => outer.contains(inner),
            (Self::Inside { block: outer, .. }, Self::Inside { block, .. }) => outer.contains(block),
            (Self::Inside { members, .. }, Self::Service(names)) => {
                members.iter().any(|one| names.contains(one))
            }
            _ => self == inner,
        }
    }

    /// Whether traffic to it may leave the range.
    pub fn is_outside(&self) -> bool {
        match self {
            Self::Service(_) | Self::Inside { .. } => false,
            Self::Under(parent) => !parent.is_in_range_domain(),
            Self::Name(_) | Self::Block(_) => true,
        }
    }
}

/// Whether a range uses the address for its own hosts and names.
pub fn is_range_address(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => matches!(address.octets(), [198, 18 | 19, ..]),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

/// The parts of `[scheme://]host[:port][/path]`, not yet checked against a contract.
pub(crate) struct Parts<'a> {
    pub scheme: Option<Scheme>,
    /// With its prefix length, if it is a block of addresses.
    pub host: String,
    pub port: Option<u16>,
    pub path: &'a str,
}

impl<'a> Parts<'a> {
    /// With `blocks`, a number right after an address is a prefix length and not a path.
    pub fn split(text: &'a str, blocks: bool) -> Parsed<Self> {
        let text = text.trim();
        let (scheme, rest) = match text.split_once("://").filter(|(scheme, _)| !scheme.contains('/')) {
            Some((name, rest)) => (Some(scheme(name)?), rest),
            None => (None, text),
        };
        let (mut authority, mut path) = split_at_path(rest);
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
            Some((host, number)) => (host, Some(port(number)?)),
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
        _ => Err(Problem::new(format!("unknown scheme `{name}`"))
            .help("use http or https, or in a rule tcp, udp or icmp")),
    }
}

pub(crate) fn port(text: &str) -> Parsed<u16> {
    let port = text.strip_suffix(".0").unwrap_or(text).parse().ok().filter(|port| *port != 0);
    port.ok_or_else(|| Problem::new(format!("`{text}` is not a port")).help("use a number from 1 to 65535"))
}

pub(crate) fn hostname(text: &str) -> Parsed<Hostname> {
    Hostname::parse(text).ok_or_else(|| {
        Problem::new(format!("`{text}` is not a host name")).help(if text.contains('*') {
            "in a rule, `*` can only be the whole first label, as in `*.example.test`"
        } else {
            "use letters, digits and hyphens, with dots between them, as in `docs.example.test`"
        })
    })
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum UrlHost {
    Name(Hostname),
    Address(IpAddr),
}

impl UrlHost {
    pub fn parse(text: &str) -> Option<Self> {
        let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        match bare.parse::<IpAddr>() {
            Ok(address) => Some(Self::Address(address.to_canonical())),
            Err(_) => Hostname::parse(text).map(Self::Name),
        }
    }

    /// As a resolver or a certificate wants it, with no brackets.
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
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Url {
    pub host: UrlHost,
    pub endpoint: Endpoint,
    /// The path and the query.
    pub target: String,
}

impl Url {
    /// With no scheme, port 80 means `http` and any other `https`.
    pub fn parse(text: &str) -> Result<Self, String> {
        Parts::split(text, false).and_then(Self::from_parts).map_err(|problem| problem.to_string())
    }

    pub fn stream(host: UrlHost, port: u16) -> Self {
        Self { host, endpoint: Endpoint { scheme: Scheme::Tcp, port }, target: String::new() }
    }

    pub fn is_a_stream(&self) -> bool {
        self.endpoint.scheme == Scheme::Tcp
    }

    pub(crate) fn from_parts(parts: Parts<'_>) -> Parsed<Self> {
        let host = match UrlHost::parse(&parts.host) {
            Some(host) => host,
            None => UrlHost::Name(hostname(&parts.host)?),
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

    pub fn query(&self) -> &str {
        self.target.split_once('?').map(|(_, query)| query).unwrap_or_default()
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}{}", self.endpoint.scheme, self.authority(), self.target)
    }
}
