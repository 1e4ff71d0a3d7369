//! The policy's passages, in the hub's terms.

use contract::{Contract, Protocol, Station};
use policy::Policy;
use sandbox::{Passage, Routing};

/// `None` where no packet can reach any host, so that the hub needs no packet rules.
pub(crate) fn routing(contract: &Contract) -> Option<Routing> {
    if !contract.stations.iter().any(Station::is_direct) && contract.limits.scan_rate.is_none() {
        return None;
    }
    let policy = Policy::compile(contract);
    let passage = |(to, ports): (_, contract::Ports)| {
        let protocol = match ports.protocol {
            Protocol::Icmp => 1,
            Protocol::Tcp => 6,
            Protocol::Udp => 17,
        };
        Passage { to, protocol, ports: (ports.first, ports.last) }
    };
    let passages =
        |station: &Station| policy.passages(station.name.as_str()).into_iter().map(passage).collect();
    Some(Routing {
        networks: contract.networks.iter().map(|one| (one.block.addr(), one.block.prefix_len())).collect(),
        passages: contract.stations.iter().map(passages).collect(),
        rate: contract.limits.scan_rate.map(|(count, span)| (count, span.as_secs().max(1))),
    })
}
