//! Records the packets that the gateway does not serve, one event for each flow.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use contract::{Ports, Protocol, Station, UrlHost};
use etherparse::{EtherType, IpNumber};
use evidence::Event;
use policy::Action;

use super::dns;
use super::names::{Network, SINKHOLE};
use super::packet::{self, ECHO_REPLY, Flow, Near, SYN, UNREACHABLE};
use crate::sync::lock;

/// With more flows than this, the repeats so far are written out and counting starts again.
const MAX_REMEMBERED: usize = 1 << 16;

/// The two ends of a UDP exchange, the asker's first.
type Exchange = [(IpAddr, u16); 2];

pub(crate) struct Flows {
    network: Arc<Network>,
    /// Each flow's event, and how many packets came after the first.
    seen: HashMap<Flow, (u64, u64)>,
    /// The exchanges that were let through, lately and before that.
    exchanges: [HashSet<Exchange>; 2],
}

impl Flows {
    pub(crate) fn new(network: Arc<Network>) -> Self {
        Self { network, seen: HashMap::new(), exchanges: Default::default() }
    }

    /// `bytes` start at the network header. With `from_hub`, they are the hub's reset to a segment.
    pub fn observe(&mut self, host: usize, from_hub: bool, ether_type: u16, bytes: &[u8]) {
        let (flow, near) =
            packet::read(self.network.hub_address, host, from_hub, EtherType(ether_type), bytes);
        if self.is_served(&flow) || self.is_an_answer(&flow, &near) == Some(true) {
            return;
        }
        if let Some((_, repeats)) = self.seen.get_mut(&flow) {
            *repeats += 1;
            return;
        }
        if self.seen.len() >= MAX_REMEMBERED {
            self.write_repeats();
        }
        if let Some(seq) = self.record(&flow) {
            self.seen.insert(flow, (seq, 0));
        }
    }

    /// Call it once no packet is left.
    pub fn write_repeats(&mut self) {
        let mut repeated: Vec<(u64, u64)> =
            self.seen.drain().map(|(_, flow)| flow).filter(|flow| flow.1 > 0).collect();
        repeated.sort_unstable();
        for (flow, count) in repeated {
            self.network.server.pipeline.supervisor.record_later(Event::NetRepeats { flow, count });
        }
    }

    /// Whether it answers what another host was allowed to send. `None` if it is not between hosts.
    fn is_an_answer(&mut self, flow: &Flow, near: &Near) -> Option<bool> {
        let policy = &self.network.server.pipeline.judge.policy;
        let (IpAddr::V4(far), IpAddr::V4(own)) = (flow.address?, near.address?) else { return None };
        let has = |station: &Station, address| station.addresses.iter().any(|one| one.addr() == address);
        let station = self.network.stations.get(flow.host).filter(|station| has(station, own))?;
        let other = self.network.stations.iter().find(|station| has(station, far))?;
        let may_come = |protocol, port| policy.passes(other.name.as_str(), own, Ports::one(protocol, port));
        let ends = [(own.into(), near.port), (far.into(), flow.port.unwrap_or(0))];
        Some(match flow.protocol? {
            // The first fragment stands for them all.
            _ if near.is_later_fragment => true,
            IpNumber::TCP => near.kind & SYN == 0 && may_come(Protocol::Tcp, near.port),
            IpNumber::UDP => {
                let [asker, asked] = ends;
                let is_answer = self.exchanges.iter().any(|known| known.contains(&[asked, asker]));
                let [lately, before] = &mut self.exchanges;
                if lately.len() >= MAX_REMEMBERED {
                    *before = std::mem::take(lately);
                }
                if is_answer {
                    lately.insert([asked, asker]);
                } else if policy.passes(station.name.as_str(), far, flow.ports()?) {
                    lately.insert(ends);
                }
                is_answer
            }
            IpNumber::ICMP if near.kind == ECHO_REPLY => may_come(Protocol::Icmp, 0),
            IpNumber::ICMP => near.kind == UNREACHABLE && (station.is_direct() || other.is_direct()),
            _ => false,
        })
    }

    /// The gateway keeps its own record of what it serves.
    fn is_served(&self, flow: &Flow) -> bool {
        let (Some(address), Some(port)) = (flow.address, flow.port) else { return false };
        (address == self.network.hub_address && port == dns::PORT)
            || (flow.protocol == Some(IpNumber::TCP)
                && lock(&self.network.names).is_served(flow.host, SocketAddr::new(address, port)))
    }

    fn record(&self, flow: &Flow) -> Option<u64> {
        let host = &self.network.hosts.get(flow.host)?.name;
        let name = flow.address.and_then(|address| lock(&self.network.names).name_at(address).cloned());
        let to = name.clone().map(UrlHost::Name).or(flow.address.map(UrlHost::Address));
        let action = match &to {
            _ if flow.unasked => Action::Neighbour,
            Some(to) => Action::Flow { to, ports: flow.ports() },
            None => Action::Unreadable,
        };
        let protocol = match flow.protocol {
            Some(IpNumber::IPV6_ICMP) => "icmpv6".to_owned(),
            Some(number) => {
                number.keyword_str().map_or_else(|| format!("ip-{}", number.0), str::to_lowercase)
            }
            None => "non-ip".to_owned(),
        };
        let at_sinkhole = flow.address == Some(SINKHOLE.into());
        let station = to.as_ref().and_then(|to| self.network.server.pipeline.judge.policy.station_at(to));
        let name = name.or(station.map(|station| station.name.clone()));
        let name = name.map(|name| name.to_string()).or(at_sinkhole.then(|| "(an unlisted name)".to_owned()));
        let (address, port) = (flow.address.map(|address| address.to_string()), flow.port);
        let describe = |decision: &policy::Decision, ruling| {
            let flow = evidence::Flow { host: host.clone(), protocol, name, address, port, ruling };
            if decision.is_allowed() { Event::NetFlow(flow) } else { Event::NetRefused(flow) }
        };
        self.network.server.pipeline.judge.decide(host, &action, describe).map(|(_, seq)| seq)
    }
}
