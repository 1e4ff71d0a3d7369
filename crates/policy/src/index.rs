//! Finds the rules that cover a place, without reading them all.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use contract::{Case, Contract, Destination, Effect, Endpoint, Hostname, Rule, UrlHost};

pub(crate) struct Index {
    rules: Vec<Rule>,
    services: HashMap<Hostname, Service>,
    by_name: HashMap<Hostname, Vec<usize>>,
    by_parent: HashMap<Hostname, Vec<usize>>,
    blocks: Vec<usize>,
}

pub(crate) struct Service {
    pub name: Hostname,
    names: Arc<[Hostname]>,
    pub http: Option<u16>,
}

/// A name or address, with what the contract knows about it.
pub(crate) struct Place<'a> {
    host: &'a UrlHost,
    pub service: Option<&'a Service>,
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
            (Some(service), _) => service.http.is_none(),
            (None, UrlHost::Name(name)) => name.is_in_range_domain() || name.is_localhost(),
            (None, UrlHost::Address(address)) => is_own(*address),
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
            services: HashMap::new(),
            by_name: HashMap::new(),
            by_parent: HashMap::new(),
            blocks: Vec::new(),
        };
        for service in &contract.services {
            for alias in service.names.iter() {
                let (name, names) = (service.name.clone(), service.names.clone());
                index.services.insert(alias.clone(), Service { name, names, http: service.http });
            }
        }
        for (at, rule) in contract.rules.iter().enumerate() {
            match &rule.to {
                Destination::Service(names) => {
                    names.iter().for_each(|name| index.by_name.entry(name.clone()).or_default().push(at));
                }
                Destination::Name(name) => index.by_name.entry(name.clone()).or_default().push(at),
                Destination::Under(parent) => index.by_parent.entry(parent.clone()).or_default().push(at),
                Destination::Block(_) => index.blocks.push(at),
            }
        }
        index
    }

    pub fn place<'a>(&'a self, host: &'a UrlHost) -> Place<'a> {
        let service = match host {
            UrlHost::Name(name) => self.services.get(name),
            UrlHost::Address(_) => None,
        };
        Place { host, service }
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Rule> {
        self.blocks.iter().filter_map(|at| self.rules.get(*at))
    }

    /// The rules whose `from` and destination select this place, in the contract's order.
    pub fn covering(&self, from: &str, place: &Place<'_>) -> Vec<&Rule> {
        let mut rules: Vec<&Rule> = match place.host {
            _ if place.is_unreachable() => Vec::new(),
            UrlHost::Address(address) => {
                let single = Destination::Block((*address).into());
                self.blocks().filter(|rule| rule.to.contains(&single)).collect()
            }
            UrlHost::Name(name) => {
                let names = place.service.map_or(std::slice::from_ref(name), |service| &service.names);
                let wide = names.iter().flat_map(parents).filter_map(|parent| self.by_parent.get(parent));
                let mut found: Vec<usize> = wide.chain(self.by_name.get(name)).flatten().copied().collect();
                found.sort_unstable();
                found.dedup();
                found.into_iter().filter_map(|at| self.rules.get(at)).collect()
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
    let replaced = |outer: &Rule| selected.iter().any(|inner| is_exception(inner, outer, case));
    selected.iter().copied().filter(|rule| !replaced(rule)).collect()
}
