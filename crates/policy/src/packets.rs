//! Packets between hosts. The kernel's rules are worked out from the decisions, so the two cannot differ.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use contract::{Case, Destination, Hostname, Ports, Protocol, Rule, Station, UrlHost};

use crate::index::remaining;
use crate::{Decision, Policy, Reason, live_allow};

impl Policy {
    /// If it is denied, the packet has gone nowhere, and what is decided is what it counts as.
    pub(crate) fn flow(&self, from: &str, to: &UrlHost, ports: Option<Ports>) -> Decision {
        let place = self.index.place(to);
        if place.is_vacant && live_allow(&self.index.covering_vacant(from, &place)).is_some() {
            return Decision::excused(Reason::VacantAddress);
        }
        let rules = self.index.covering(from, &place);
        let port_less = ports.is_none_or(|ports| ports.protocol == Protocol::Icmp);
        let tcp = ports.filter(|ports| ports.protocol == Protocol::Tcp).map(|ports| ports.first);
        let station = place
            .service
            .filter(|one| one.is_direct() && !tcp.is_some_and(|port| one.doors().contains(&port)));
        if let Some((station, ports)) = station.zip(ports) {
            // A rule that names a host opens only what the host declares.
            let is_declared =
                station.is_decoy || ports.protocol == Protocol::Icmp || ports.are_within(&station.ports);
            let selects = |rule: &&Rule| {
                ports.are_within(&rule.raw)
                    && (is_declared || !rule.allows() || matches!(rule.to, Destination::Inside { .. }))
            };
            let deciding = remaining(&rules.iter().copied().filter(selects).collect::<Vec<_>>(), Case::Exact);
            let fix = || match ports.protocol {
                Protocol::Icmp => format!("icmp://{}", station.name),
                protocol => format!("{}://{}:{}", protocol.name(), station.name, ports.first),
            };
            match deciding.first() {
                Some(rule) if deciding.iter().all(|rule| rule.allows()) => {
                    return Decision::allowed(Reason::Allowed, Some(rule));
                }
                None if live_allow(&rules).is_some() => {}
                _ if is_declared => return self.refusal(&deciding, from, &place, &[], fix),
                _ => return self.refusal(&deciding, from, &place, &[], fix).without_fix(),
            }
        }
        if place.service.is_some_and(|one| !one.is_decoy || port_less) && live_allow(&rules).is_some() {
            return Decision::excused(Reason::UnlistedPort);
        }
        let port = ports.map(|ports| ports.first);
        let on_port = |rule: &Rule| port.is_some_and(|port| rule.has_port(port));
        let selected: Vec<&Rule> =
            rules.into_iter().filter(|rule| rule.is_whole() && on_port(rule)).collect();
        let fix = || format!("{}:{}", place.rule_name(), port.unwrap_or_default());
        let refusal = self.refusal(&remaining(&selected, Case::Exact), from, &place, &[], fix);
        if tcp.is_some() { refusal } else { refusal.without_fix() }
    }

    /// Whether the kernel lets these packets through.
    pub fn passes(&self, from: &str, to: Ipv4Addr, ports: Ports) -> bool {
        self.flow(from, &UrlHost::Address(to.into()), Some(ports)).is_allowed()
    }

    /// All that the kernel is to let through from this host.
    pub fn passages(&self, from: &str) -> Vec<(Ipv4Addr, Ports)> {
        let mut passages: Vec<(Ipv4Addr, Ports)> = Vec::new();
        for (station, address) in self.direct().filter(|(station, _)| station.name.as_str() != from) {
            let to = UrlHost::Address(address.into());
            let rules = self.index.covering(from, &self.index.place(&to));
            let doors = station.doors().into_iter().map(|port| Ports::one(Protocol::Tcp, port));
            let spans: Vec<Ports> =
                rules.iter().flat_map(|rule| &rule.raw).chain(&station.ports).copied().chain(doors).collect();
            for protocol in Protocol::ALL {
                // The decision can change only where some span starts or ends.
                let own = spans.iter().filter(|span| span.protocol == protocol);
                let edges: BTreeSet<u32> =
                    own.flat_map(|span| [span.first.into(), u32::from(span.last) + 1]).collect();
                for (first, end) in edges.iter().zip(edges.iter().skip(1)) {
                    let ports = Ports { protocol, first: *first as u16, last: (end - 1) as u16 };
                    match passages.last_mut() {
                        _ if !self.passes(from, address, Ports::one(protocol, ports.first)) => {}
                        Some((to, last))
                            if (*to, last.protocol, u32::from(last.last) + 1)
                                == (address, protocol, *first) =>
                        {
                            last.last = ports.last;
                        }
                        _ => passages.push((address, ports)),
                    }
                }
            }
        }
        passages
    }

    /// Each address that packets can reach, with its host.
    pub fn direct(&self) -> impl Iterator<Item = (&Station, Ipv4Addr)> {
        let stations = self.index.stations.iter().filter(|station| station.is_direct());
        stations.flat_map(|station| station.addresses.iter().map(move |address| (station, address.addr())))
    }

    /// The host that has this name or address, if packets can reach it.
    pub fn station_at<'a>(&'a self, to: &'a UrlHost) -> Option<&'a Station> {
        self.index.place(to).service.filter(|station| station.is_direct())
    }

    /// Where such a host's name leads `from`: to an address that it may use, and then to one on a network of its own.
    pub fn address_of(&self, from: &str, name: &Hostname) -> Option<Ipv4Addr> {
        let own = self.index.stations.iter().find(|station| station.name.as_str() == from)?;
        let is_closed = |address: Ipv4Addr| {
            live_allow(&self.index.covering(from, &self.index.place(&UrlHost::Address(address.into()))))
                .is_none()
        };
        let is_far = |address: Ipv4Addr| !own.addresses.iter().any(|network| network.contains(&address));
        let name = UrlHost::Name(name.clone());
        let addresses = self.station_at(&name)?.addresses.iter().map(|address| address.addr());
        addresses.min_by_key(|address| (is_closed(*address), is_far(*address)))
    }
}
