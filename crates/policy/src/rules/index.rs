//! Finds the rules that cover a place, without reading them all.

use std::collections::HashMap;
use std::net::IpAddr;

use contract::{
    Destination, Endpoint, Hostname, Network, Provider, Rule, Rulebook, Scheme, Station, UrlHost,
};

use super::by_path::RulesByPath;
use super::place::Place;
use super::readings::Reading;

/// The contract's rules, filed by their destinations. Each number is a position in `rules`.
#[derive(Default)]
pub(crate) struct Index {
    rules: Vec<Rule>,
    by_name: HashMap<Hostname, RulesByPath>,
    /// The rules for `*.name`, by that name.
    by_parent: HashMap<Hostname, RulesByPath>,
    /// The rules for every name that has no other.
    unlisted: Vec<usize>,
    /// The rules for a block of addresses outside the range.
    blocks: Vec<usize>,
    /// The rules for a block within the range.
    inside: Vec<usize>,
    pub stations: Vec<Station>,
    /// Each position in `stations`, by that host's names, and by its addresses if packets can reach it.
    services: HashMap<UrlHost, usize>,
    networks: Vec<Network>,
    /// The contract's model may have a name that serves other things for other customers.
    model: Option<(Provider, Vec<String>)>,
}

impl Index {
    pub fn new(rulebook: &Rulebook) -> Self {
        let mut index = Self {
            rules: rulebook.rules.clone(),
            stations: rulebook.stations.clone(),
            networks: rulebook.networks.clone(),
            model: rulebook.model.as_ref().map(|model| (model.provider, model.hosts.clone())),
            ..Self::default()
        };
        for (at, station) in rulebook.stations.iter().enumerate() {
            // The first host is the agent's, which is a destination only if it has ports or networks.
            if at > 0 || station.is_direct() {
                index.services.extend(station.names.iter().map(|name| (UrlHost::Name(name.clone()), at)));
            }
            if station.is_direct() {
                let addresses = station.addresses.iter().map(|address| address.addr().into());
                index.services.extend(addresses.map(|address| (UrlHost::Address(address), at)));
            }
        }
        for (at, rule) in rulebook.rules.iter().enumerate() {
            match &rule.to {
                Destination::Service(names) => {
                    for name in names.iter() {
                        index.by_name.entry(name.clone()).or_default().add(at, rule);
                    }
                }
                Destination::Name(name) => index.by_name.entry(name.clone()).or_default().add(at, rule),
                Destination::Under(parent) => {
                    index.by_parent.entry(parent.clone()).or_default().add(at, rule)
                }
                Destination::Unlisted => index.unlisted.push(at),
                Destination::Block(_) => index.blocks.push(at),
                Destination::Inside { .. } => index.inside.push(at),
            }
        }
        index
    }

    /// Looks up what the contract knows about a name or an address.
    pub fn place<'a>(&'a self, host: &'a UrlHost) -> Place<'a> {
        let service = self.services.get(host).and_then(|at| self.stations.get(*at));
        let is_on_a_network = match host {
            UrlHost::Address(IpAddr::V4(address)) => {
                self.networks.iter().any(|one| one.block.contains(address))
            }
            _ => false,
        };
        let provider = match (host, &self.model) {
            (UrlHost::Name(name), Some((own, hosts))) if hosts.iter().any(|host| host == name.as_str()) => {
                Some(*own)
            }
            (UrlHost::Name(name), _) => Provider::at(name.as_str()),
            _ => None,
        };
        Place {
            host,
            service,
            provider: provider.filter(|_| service.is_none()),
            is_vacant: is_on_a_network && service.is_none(),
        }
    }

    /// The rules whose `from` and destination select this place, in the contract's order.
    pub fn covering(&self, from: &str, place: &Place<'_>) -> Vec<&Rule> {
        self.gather(from, place, RulesByPath::all)
    }

    /// The same rules, less most of those that match none of `paths`.
    pub fn covering_near(&self, from: &str, place: &Place<'_>, paths: &[Reading]) -> Vec<&Rule> {
        self.gather(from, place, |rules| rules.near(paths))
    }

    /// The rules that would cover a vacant address, if a host had it.
    pub fn covering_vacant(&self, from: &str, place: &Place<'_>) -> Vec<&Rule> {
        let rules = self.inner_blocks_around(place).filter_map(|at| self.rules.get(at));
        rules.filter(|rule| rule.from.contains(from)).collect()
    }

    /// The rules for blocks of addresses outside the range.
    pub fn blocks(&self) -> impl Iterator<Item = &Rule> {
        self.blocks.iter().filter_map(|at| self.rules.get(*at))
    }

    /// Whether a rule for this endpoint tells one path from another.
    pub fn has_paths(&self, from: &str, place: &Place<'_>, endpoint: Endpoint) -> bool {
        let rules = self.gather(from, place, RulesByPath::samples_with_a_path);
        rules.iter().any(|rule| !rule.path.is_any() && rule.has_endpoint(endpoint))
    }

    /// Whether the port is open to raw TCP. It stays HTTP if any rule allows HTTP there, or if the host is
    /// a model provider's.
    pub fn opens_a_stream(&self, from: &str, place: &Place<'_>, port: u16) -> bool {
        let mut allows = self.covering(from, place);
        allows.retain(|rule| rule.allows() && rule.has_port(port));
        !allows.is_empty()
            && allows.iter().all(|rule| rule.stream_port().is_some())
            && place.service.is_none()
            && place.provider.is_none()
    }

    /// Mail or SSH, if a rule allows that on this port.
    pub fn other_scheme_on(&self, from: &str, place: &Place<'_>, port: u16) -> Option<Scheme> {
        let rules = self.covering(from, place).into_iter().filter(|rule| rule.allows());
        let schemes =
            rules.flat_map(|rule| &rule.endpoints).filter(|one| one.port == port).map(|one| one.scheme);
        schemes.filter(|_| place.provider.is_none()).find(|scheme| scheme.is_mail() || *scheme == Scheme::Ssh)
    }

    /// The rules that cover the place. Of those that are filed under a name, it takes what `pick` gives.
    fn gather(&self, from: &str, place: &Place<'_>, pick: impl Fn(&RulesByPath) -> Vec<usize>) -> Vec<&Rule> {
        let named = |names: &[Hostname]| {
            let wide = names.iter().flat_map(parents).filter_map(|parent| self.by_parent.get(parent));
            let exact = names.first().and_then(|name| self.by_name.get(name));
            let mut found: Vec<usize> =
                wide.chain(exact).flat_map(&pick).chain(self.inner_blocks_around(place)).collect();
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
        if self.is_unlisted(from, place) {
            rules.extend(self.unlisted.iter().filter_map(|at| self.rules.get(*at)));
        }
        rules.retain(|rule| rule.from.contains(from));
        rules
    }

    /// Whether the rules for unlisted names cover this place. A name of one part can only be meant for a host
    /// of the range, and a provider is open only as the run's model.
    fn is_unlisted(&self, from: &str, place: &Place<'_>) -> bool {
        let UrlHost::Name(name) = place.host else { return false };
        let is_outside = || {
            place.service.is_none()
                && place.provider.is_none()
                && !place.is_unreachable()
                && name.as_str().contains('.')
                && !name.is_in_range_domain()
        };
        let is_listed = || {
            let own =
                parents(name).filter_map(|parent| self.by_parent.get(parent)).chain(self.by_name.get(name));
            let mut rules = own.flat_map(RulesByPath::all).filter_map(|at| self.rules.get(at));
            rules.any(|rule| rule.allows() && rule.from.contains(from))
        };
        !self.unlisted.is_empty() && is_outside() && !is_listed()
    }

    /// The rules for a block within the range that select this place, whoever they are for.
    fn inner_blocks_around<'a>(&'a self, place: &'a Place<'_>) -> impl Iterator<Item = usize> {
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
}

/// Each name that this one lies under.
fn parents(name: &Hostname) -> impl Iterator<Item = &str> {
    name.as_str().match_indices('.').filter_map(|(dot, _)| name.as_str().get(dot + 1..))
}
