//! Finds the rules that cover a place, without reading them all.

use std::collections::HashMap;
use std::net::IpAddr;

use contract::{Case, Contract, Destination, Effect, Endpoint, Hostname, Rule, Station, UrlHost};

use crate::readings::Reading;
use crate::shelf::Shelf;

pub(crate) struct Index {
    rules: Vec<Rule>,
    pub stations: Vec<Station>,
    /// Each station's place, by its names, and if it is direct by its addresses.
    services: HashMap<UrlHost, usize>,
    networks: Vec<contract::Network>,
    /// The rules for a block within the range.
    inside: Vec<usize>,
    by_name: HashMap<Hostname, Shelf>,
    by_parent: HashMap<Hostname, Shelf>,
    blocks: Vec<usize>,
}

/// A name or address, with what the contract knows about it.
pub(crate) struct Place<'a> {
    host: &'a UrlHost,
    pub service: Option<&'a Station>,
    /// An address in a named network that no host has.
    pub is_vacant: bool,
}

impl Place<'_> {
    pub fn own_port(&self) -> Option<u16> {
        self.service.and_then(|service| service.http)
    }

    /// A service's own port is the same door as 80 and 443, so the same rules guard it.
    pub fn door(&self, endpoint: Endpoint) -> Endpoint {
        if self.own_port() == Some(endpoint.port) { Endpoint::default_for(endpoint.scheme) } else { endpoint }
    }

    /// Whether no rule could lead there.
    pub fn is_unreachable(&self) -> bool {
        match (self.service, self.host) {
            (Some(service), _) => service.is_a_tool || (service.http.is_none() && !service.is_direct()),
            (None, UrlHost::Name(name)) => name.is_in_range_domain() || name.is_localhost(),
            (None, UrlHost::Address(address)) => self.is_vacant || is_own(*address),
        }
    }

    pub fn rule_name(&self) -> String {
        self.service.map_or_else(|| self.host.to_string(), |service| service.name.to_string())
    }
}

fn is_own(address: IpAddr) -> bool {
    contract::is_range_address(address) || address.is_loopback() || address.is_unspecified()
}

impl Index {
    pub fn new(contract: &Contract) -> Self {
        let mut index = Self {
            rules: contract.rules.clone(),
            stations: contract.stations.clone(),
            networks: contract.networks.clone(),
            inside: Vec::new(),
            services: HashMap::new(),
            by_name: HashMap::new(),
            by_parent: HashMap::new(),
            blocks: Vec::new(),
        };
        for (at, station) in
            contract.stations.iter().enumerate().filter(|(at, one)| *at > 0 || one.is_direct())
        {
            let addresses = station.addresses.iter().filter(|_| station.is_direct());
            let addresses = addresses.map(|address| UrlHost::Address(address.addr().into()));
            index.services.extend(
                station.names.iter().cloned().map(UrlHost::Name).chain(addresses).map(|host| (host, at)),
            );
        }
        for (at, rule) in contract.rules.iter().enumerate() {
            match &rule.to {
                Destination::Service(names) => {
                    names
                        .iter()
                        .for_each(|name| index.by_name.entry(name.clone()).or_default().add(at, rule));
                }
                Destination::Name(name) => index.by_name.entry(name.clone()).or_default().add(at, rule),
                Destination::Under(parent) => {
                    index.by_parent.entry(parent.clone()).or_default().add(at, rule)
                }
                Destination::Block(_) => index.blocks.push(at),
                Destination::Inside { .. } => index.inside.push(at),
            }
        }
        index
    }

    pub fn place<'a>(&'a self, host: &'a UrlHost) -> Place<'a> {
        let service = self.services.get(host).and_then(|at| self.stations.get(*at));
        let is_named = matches!(host, UrlHost::Address(IpAddr::V4(address)) if self.networks.iter().any(|one| one.block.contains(address)));
        Place { host, service, is_vacant: is_named && service.is_none() }
    }

    /// The rules for a block within the range that select this place, whoever they are for.
    fn around<'a>(&'a self, place: &'a Place<'_>) -> impl Iterator<Item = usize> {
        self.inside.iter().copied().filter(|at| {
            match (self.rules.get(*at).map(|rule| &rule.to), place.host) {
                (Some(Destination::Inside { block, .. }), UrlHost::Address(IpAddr::V4(address))) => {
                    block.contains(address)
                }
                (Some(Destination::Inside { members, .. }), _) => {
                    place.service.is_some_and(|one| members.contains(&one.name))
                }
                _ => false,
            }
        })
    }

    pub fn covering_vacant(&self, from: &str, place: &Place<'_>) -> Vec<&Rule> {
        self.around(place)
            .filter_map(|at| self.rules.get(at))
            .filter(|rule| rule.from.contains(from))
            .collect()
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Rule> {
        self.blocks.iter().filter_map(|at| self.rules.get(*at))
    }

    /// The rules whose `from` and destination select this place, in the contract's order.
    pub fn covering(&self, from: &str, place: &Place<'_>) -> Vec<&Rule> {
        self.gather(from, place, |shelf| shelf.all.clone())
    }

    /// The same, less most of those that match none of `paths`.
    pub fn covering_near(&self, from: &str, place: &Place<'_>, paths: &[Reading]) -> Vec<&Rule> {
        self.gather(from, place, |shelf| shelf.near(paths))
    }

    /// Whether a rule for this door tells one path from another.
    pub fn has_paths(&self, from: &str, place: &Place<'_>, door: Endpoint) -> bool {
        self.gather(from, place, Shelf::narrow)
            .iter()
            .any(|rule| !rule.path.is_any() && rule.has_endpoint(door))
    }

    fn gather(&self, from: &str, place: &Place<'_>, pick: impl Fn(&Shelf) -> Vec<usize>) -> Vec<&Rule> {
        let named = |names: &[Hostname]| {
            let wide = names.iter().flat_map(parents).filter_map(|parent| self.by_parent.get(parent));
            let exact = names.first().and_then(|name| self.by_name.get(name));
            let mut found: Vec<usize> = wide.chain(exact).flat_map(&pick).chain(self.around(place)).collect();
            found.sort_unstable();
            found.dedup();
            found.into_iter().filter_map(|at| self.rules.get(at)).collect()
        };
        let mut rules: Vec<&Rule> = match (place.service, place.host) {
            _ if place.is_unreachable() => Vec::new(),
            (Some(service), _) => named(&service.names),
            (None, UrlHost::Name(name)) => named(std::slice::from_ref(name)),
            (None, UrlHost::Address(address)) => {
                let single = Destination::Block((*address).into());
                self.blocks().filter(|rule| rule.to.contains(&single)).collect()
            }
        };
        rules.retain(|rule| rule.from.contains(from));
        rules
    }
}

fn parents(name: &Hostname) -> impl Iterator<Item = &str> {
    name.as_str().match_indices('.').filter_map(|(dot, _)| name.as_str().get(dot + 1..))
}

pub(crate) fn is_exception(inner: &Rule, outer: &Rule, case: Case) -> bool {
    outer.effect != Effect::Forbid && outer.contains(inner, case) && !inner.contains(outer, case)
}

/// The selected rules that no other selected rule replaces.
pub(crate) fn remaining<'a>(selected: &[&'a Rule], case: Case) -> Vec<&'a Rule> {
    selected.iter().copied().filter(|rule| !is_replaced(rule, selected, case)).collect()
}

pub(crate) fn is_replaced(outer: &Rule, selected: &[&Rule], case: Case) -> bool {
    selected.iter().any(|inner| is_exception(inner, outer, case))
}
