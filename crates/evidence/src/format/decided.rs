//! Finds the decision in an event, and puts what was decided on into words.

use super::event::Event;
use super::parts::Flow;
use super::place::describe_request;
use super::reason::ReasonKind;
use super::ruling::Ruling;

impl Event {
    /// The host, the action in words, and the ruling, if the event holds a decision.
    pub fn decided(&self) -> Option<(&str, String, &Ruling)> {
        match self {
            Self::DnsQuery { host, name, ruling, .. } => Some((host, format!("look up {name}"), ruling)),
            Self::HttpRequest { host, method, url, headers, ruling, .. } => {
                let claim =
                    headers.iter().find(|(name, _)| name == "host" && ruling.kind() == ReasonKind::WrongHost);
                let claim = claim.map(|(_, value)| format!(" with Host: {value}")).unwrap_or_default();
                Some((host, describe_request(method, url) + &claim, ruling))
            }
            Self::ApprovalUse { host, method, url, ruling, .. } => {
                Some((host, describe_request(method, url), ruling))
            }
            Self::ToolChanged { server, name, ruling, .. } => {
                Some((server, format!("the definition of the tool {name}"), ruling))
            }
            Self::HttpInvalid { host, target, ruling, .. } => {
                let what = if ruling.kind() == ReasonKind::TooLarge { "a request" } else { "non-HTTP" };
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
