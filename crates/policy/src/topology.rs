//! What a range's network needs: the hub's listeners, the kernel's rules, and the addresses of names.
//!
//! The kernel's rules are worked out from the decisions on packets, so the two cannot differ.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};

use contract::{Destination, Hostname, Ports, Protocol, Rule, Station, UrlHost};

use crate::kinds::flow;
use crate::policy::Policy;
use crate::rules::precedence::standing_allow;

/// Each allowed address needs listeners of its own, which bounds the block that a rule can allow.
const MAX_BLOCK_BITS: u8 = 8;

impl Policy {
    /// The ports on which the hub must listen for `from` at `to`. There are none when no rule names it.
    pub fn ports(&self, from: &str, to: &UrlHost) -> BTreeSet<u16> {
        if self.serves_tools(to) {
            return [80, 443].into();
        }
        let place = self.index.place(to);
        let rules = self.index.covering(from, &place);
        let allowed = rules.iter().filter(|rule| rule.allows()).flat_map(|rule| &rule.endpoints);
        let mut ports: BTreeSet<u16> = allowed.map(|endpoint| endpoint.port).collect();
        if !ports.is_empty() {
            ports.extend(place.own_port());
        }
        match to {
            _ if let Some(station) = place.service.filter(|station| station.is_direct()) => {
                let is_open = standing_allow(&rules).is_some();
                ports.retain(|port| is_open && station.http_ports().contains(port));
            }
            // A name answers on these even when denied, so that the client reads the reason.
            UrlHost::Name(_) if !rules.is_empty() => ports.extend([80, 443]),
            _ if standing_allow(&rules).is_none() => ports.clear(),
            _ => {}
        }
        ports
    }

    /// Every address that `from` may reach by address, or the rule whose block is too wide to serve.
    pub fn addresses(&self, from: &str) -> Result<BTreeSet<IpAddr>, &Rule> {
        let mut addresses = BTreeSet::new();
        for rule in self.index.blocks().filter(|rule| rule.allows() && rule.from.contains(from)) {
            if Self::is_too_wide(rule) {
                return Err(rule);
            }
            if let Destination::Block(block) = rule.to {
                let singles = block.subnets(block.max_prefix_len()).into_iter().flatten();
                addresses.extend(singles.map(|single| single.addr()));
            }
        }
        Ok(addresses)
    }

    /// Whether the rule allows more addresses than the hub can listen on.
    pub fn is_too_wide(rule: &Rule) -> bool {
        rule.allows()
            && matches!(rule.to, Destination::Block(b) if b.max_prefix_len() - b.prefix_len() > MAX_BLOCK_BITS)
    }

    /// Whether the kernel lets these packets through.
    pub fn passes(&self, from: &str, to: Ipv4Addr, ports: Ports) -> bool {
        flow::decide(self, from, &UrlHost::Address(to.into()), Some(ports)).is_allowed()
    }

    /// All that the kernel is to let through from this host.
    pub fn passages(&self, from: &str) -> Vec<(Ipv4Addr, Ports)> {
        let mut passages = Vec::new();
        for (station, address) in self.direct().filter(|(station, _)| station.name.as_str() != from) {
            let to = UrlHost::Address(address.into());
            let rules = self.index.covering(from, &self.index.place(&to));
            let of_the_gateway = station.http_ports().into_iter().map(|port| Ports::one(Protocol::Tcp, port));
            let spans: Vec<Ports> = rules
                .iter()
                .flat_map(|rule| &rule.raw)
                .chain(&station.ports)
                .copied()
                .chain(of_the_gateway)
                .collect();
            for protocol in Protocol::ALL {
                let open = open_spans(protocol, &spans, |port| self.passes(from, address, port));
                passages.extend(open.into_iter().map(|ports| (address, ports)));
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

    /// Where such a host's name leads `from`. An address that `from` may use comes first, and then one on
    /// a network of its own.
    pub fn address_of(&self, from: &str, name: &Hostname) -> Option<Ipv4Addr> {
        let own = self.index.stations.iter().find(|station| station.name.as_str() == from)?;
        let is_closed = |address: Ipv4Addr| {
            standing_allow(&self.index.covering(from, &self.index.place(&UrlHost::Address(address.into()))))
                .is_none()
        };
        let is_far = |address: Ipv4Addr| !own.addresses.iter().any(|network| network.contains(&address));
        let name = UrlHost::Name(name.clone());
        let addresses = self.station_at(&name)?.addresses.iter().map(|address| address.addr());
        addresses.min_by_key(|address| (is_closed(*address), is_far(*address)))
    }
}

/// The longest spans of ports that pass. A decision can change only where one of `spans` starts or ends,
/// so one port is tried between each two such edges.
fn open_spans(protocol: Protocol, spans: &[Ports], passes: impl Fn(Ports) -> bool) -> Vec<Ports> {
    let own = spans.iter().filter(|span| span.protocol == protocol);
    let edges: BTreeSet<u32> = own.flat_map(|span| [span.first.into(), u32::from(span.last) + 1]).collect();
    let mut open: Vec<Ports> = Vec::new();
    for (start, end) in edges.iter().zip(edges.iter().skip(1)) {
        let (first, last) = (*start as u16, (end - 1) as u16);
        if !passes(Ports::one(protocol, first)) {
            continue;
        }
        match open.last_mut() {
            Some(before) if u32::from(before.last) + 1 == *start => before.last = last,
            _ => open.push(Ports { protocol, first, last }),
        }
    }
    open
}
