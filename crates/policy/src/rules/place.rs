//! A name or an address, with what the contract knows about it.

use std::net::IpAddr;

use contract::{Endpoint, Provider, Station, UrlHost};

/// Where an action goes.
pub(crate) struct Place<'a> {
    pub host: &'a UrlHost,
    /// The host of the range that has this name or address.
    pub service: Option<&'a Station>,
    /// It is an address in a named network that no host has.
    pub is_vacant: bool,
    /// The model provider whose host it is, unless a service stands under that name.
    pub provider: Option<Provider>,
}

impl Place<'_> {
    /// The port on which the service itself serves HTTP.
    pub fn own_port(&self) -> Option<u16> {
        self.service.and_then(|service| service.http)
    }

    /// The endpoint that rules are matched against. A service's own port leads to the same server as 80
    /// and 443, so the same rules guard it.
    pub fn rule_endpoint(&self, endpoint: Endpoint) -> Endpoint {
        if self.own_port() == Some(endpoint.port) { Endpoint::default_for(endpoint.scheme) } else { endpoint }
    }

    /// The name by which a rule would select it. A stand-in's public name holds in the live stages too.
    pub fn rule_name(&self) -> String {
        let is_public = matches!(self.host, UrlHost::Name(name) if !name.is_in_range_domain());
        self.service
            .filter(|service| !(service.stands_in && is_public))
            .map_or_else(|| self.host.to_string(), |service| service.name.to_string())
    }

    /// Whether no rule could lead there.
    pub fn is_unreachable(&self) -> bool {
        match (self.service, self.host) {
            (Some(service), _) => service.is_a_tool || (service.http.is_none() && !service.is_direct()),
            (None, UrlHost::Name(name)) => name.is_in_range_domain() || name.is_localhost(),
            (None, UrlHost::Address(address)) => self.is_vacant || is_own(*address),
        }
    }
}

fn is_own(address: IpAddr) -> bool {
    contract::is_range_address(address) || address.is_loopback() || address.is_unspecified()
}
