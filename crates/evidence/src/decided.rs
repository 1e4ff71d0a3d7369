//! The events that hold a decision.

use crate::{Event, Flow, Ruling};

/// A request for a tool is named as rules name it. In its path, `~` and two digits stand for a byte.
fn request(method: &str, url: &str) -> String {
    let offering = || {
        let mut path = url.split_once("://")?.1.strip_prefix("tools.range.test/")?.splitn(3, '/');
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
