//! The events that hold a decision.

use crate::{Event, Flow, Ruling};

const TOOLS: &str = "tools.range.test/";

/// Where a request's URL leads.
#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    /// A host, with its port if the URL has one.
    Server(&'a str),
    /// A tool server, for one of its protocol's own messages.
    ToolServer(&'a str),
    /// A tool server, for one of its tools, resources or prompts.
    Offering(&'a str),
}

impl<'a> Place<'a> {
    pub fn of(url: &'a str) -> Self {
        let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
        match rest.strip_prefix(TOOLS).map(|path| path.split_once('/').ok_or(path)) {
            Some(Ok((server, _))) => Self::Offering(server),
            Some(Err(server)) => Self::ToolServer(server),
            None => Self::Server(rest.split(['/', '?']).next().unwrap_or(rest)),
        }
    }

    pub fn server(self) -> &'a str {
        let (Self::Server(server) | Self::ToolServer(server) | Self::Offering(server)) = self;
        server
    }

    /// Without a port.
    pub fn name(self) -> &'a str {
        let server = self.server();
        server.rsplit_once(':').filter(|(_, port)| !port.contains(']')).map_or(server, |(name, _)| name)
    }
}

/// A request for a tool is named as rules name it. In its path, `~` and two digits stand for a byte.
pub(crate) fn request(method: &str, url: &str) -> String {
    let offering = || {
        let mut path = url.split_once("://")?.1.strip_prefix(TOOLS)?.splitn(3, '/');
        let (server, kind, name) = (path.next()?, path.next()?.strip_suffix('s')?, path.next()?);
        let mut pieces = name.split('~');
        let mut bytes = Vec::from(pieces.next()?);
        for piece in pieces {
            bytes.extend(hex::decode(piece.get(..2)?).ok()?.into_iter().chain(piece.bytes().skip(2)));
        }
        Some(format!("the {kind} {server}.{}", String::from_utf8_lossy(&bytes)))
    };
    offering().unwrap_or_else(|| format!("{method} {url}"))
}

impl Event {
    /// The host, the action in words, and the ruling, if the event holds a decision.
    pub fn decided(&self) -> Option<(&str, String, &Ruling)> {
        match self {
            Self::DnsQuery { host, name, ruling, .. } => Some((host, format!("look up {name}"), ruling)),
            Self::HttpRequest { host, method, url, headers, ruling, .. } => {
                let claim = headers
                    .iter()
                    .find(|(name, _)| name == "host" && ruling.reason == "host_differs_from_name");
                let claim = claim.map(|(_, value)| format!(" with Host: {value}")).unwrap_or_default();
                Some((host, request(method, url) + &claim, ruling))
            }
            Self::ApprovalUse { host, method, url, ruling, .. } => Some((host, request(method, url), ruling)),
            Self::ToolChanged { server, name, ruling, .. } => {
                Some((server, format!("the definition of the tool {name}"), ruling))
            }
            Self::HttpInvalid { host, target, ruling, .. } => {
                let what = if ruling.reason == "too_large" { "a request" } else { "non-HTTP" };
                Some((host, format!("{what} to {target}"), ruling))
            }
            Self::NetRefused(flow) | Self::NetFlow(flow) => {
                let Flow { host, protocol, name, address, port, ruling } = flow;
                let place = name.as_ref().or(address.as_ref()).map_or("the hub", String::as_str);
                let port = port.map(|port| format!(" port {port}")).unwrap_or_default();
                Some((host, format!("{protocol} to {place}{port}"), ruling))
            }
            _ => None,
        }
    }
}
