//! Records the packets that the gateway does not serve, one event for each flow.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use contract::{Ports, Protocol, Station, UrlHost};
use etherparse::{EtherType, IpNumber, LaxNetSlice, LaxSlicedPacket};
use evidence::Event;
use policy::Action;

use crate::names::SINKHOLE;
use crate::{Shared, dns, lock};

/// With more flows than this, the repeats so far are written out and counting starts again.
const MAX_REMEMBERED: usize = 1 << 16;
const SYN: u8 = 2;
const ECHO_REPLY: u8 = 0;
const UNREACHABLE: u8 = 3;
const ECHO_REQUEST: u8 = 8;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Flow {
    host: usize,
    protocol: Option<IpNumber>,
    address: Option<IpAddr>,
    port: Option<u16>,
    /// The host's kernel sent it by itself.
    unasked: bool,
    is_ping: bool,
}

impl Flow {
    fn ports(&self) -> Option<Ports> {
        match self.protocol? {
            IpNumber::TCP => Some(Ports::one(Protocol::Tcp, self.port?)),
            IpNumber::UDP => Some(Ports::one(Protocol::Udp, self.port?)),
            _ => self.is_ping.then(|| Ports::all(Protocol::Icmp)),
        }
    }
}

/// What else a packet says, by which an answer is told from a new flow.
#[derive(Default)]
struct Near {
    address: Option<IpAddr>,
    port: u16,
    /// TCP's flags, or ICMP's type.
    kind: u8,
    is_later_fragment: bool,
}

/// The two ends of a UDP exchange, the asker's first.
type Exchange = [(IpAddr, u16); 2];

pub struct Flows {
    shared: Arc<Shared>,
    /// Each flow's event, and how many packets came after the first.
    seen: HashMap<Flow, (u64, u64)>,
    /// The exchanges that were let through, lately and before that.
    exchanges: [HashSet<Exchange>; 2],
}

impl Flows {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, seen: HashMap::new(), exchanges: Default::default() }
    }

    /// `bytes` start at the network header. With `from_hub`, they are the hub's reset to a segment.
    pub fn observe(&mut self, host: usize, from_hub: bool, ether_type: u16, bytes: &[u8]) {
        let (flow, near) = self.read(host, from_hub, EtherType(ether_type), bytes);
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
            self.shared.log.append(Event::NetRepeats { flow, count });
        }
    }

    /// Whether it answers what another host was allowed to send. `None` if it is not between hosts.
    fn is_an_answer(&mut self, flow: &Flow, near: &Near) -> Option<bool> {
        let policy = &self.shared.judge.policy;
        let (IpAddr::V4(far), IpAddr::V4(own)) = (flow.address?, near.address?) else { return None };
        let has = |station: &Station, address| station.addresses.iter().any(|one| one.addr() == address);
        let station = self.shared.stations.get(flow.host).filter(|station| has(station, own))?;
        let other = self.shared.stations.iter().find(|station| has(station, far))?;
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

    fn read(&self, host: usize, from_hub: bool, ether_type: EtherType, bytes: &[u8]) -> (Flow, Near) {
        let mut near = Near::default();
        let (source, destination, payload): (IpAddr, IpAddr, _) =
            match LaxSlicedPacket::from_ether_type(ether_type, bytes).net {
                Some(LaxNetSlice::Ipv4(ip)) => {
                    near.is_later_fragment = ip.header().fragments_offset().value() > 0;
                    let payload = etherparse::LaxIpPayloadSlice {
                        fragmented: near.is_later_fragment,
                        ..ip.payload().clone()
                    };
                    (ip.header().source_addr().into(), ip.header().destination_addr().into(), payload)
                }
                Some(LaxNetSlice::Ipv6(ip)) => (
                    ip.header().source_addr().into(),
                    ip.header().destination_addr().into(),
                    ip.payload().clone(),
                ),
                _ => {
                    let unasked = ether_type == EtherType::ARP;
                    return (
                        Flow { host, protocol: None, address: None, port: None, unasked, is_ping: false },
                        near,
                    );
                }
            };
        let port = match (payload.ip_number, payload.payload) {
            _ if payload.fragmented => None,
            (IpNumber::TCP | IpNumber::UDP, [a, b, c, d, ..]) => {
                near.port = u16::from_be_bytes(if from_hub { [*c, *d] } else { [*a, *b] });
                Some(u16::from_be_bytes(if from_hub { [*a, *b] } else { [*c, *d] }))
            }
            _ => None,
        };
        let unasked = match (payload.ip_number, payload.payload.first(), destination) {
            (IpNumber::IGMP, _, to) => to.is_multicast(),
            // Listener reports and neighbour discovery.
            (IpNumber::IPV6_ICMP, Some(130..=137 | 143), to) => {
                to.is_multicast() || contract::is_range_address(to)
            }
            // "Port unreachable", for an answer that came after its client had gone.
            (IpNumber::ICMP, Some(&UNREACHABLE), to) => to == self.shared.hub_address,
            _ => false,
        };
        let address = Some(if from_hub { source } else { destination });
        near.address = Some(if from_hub { destination } else { source });
        near.kind = payload
            .payload
            .get(if payload.ip_number == IpNumber::TCP { 13 } else { 0 })
            .copied()
            .unwrap_or(0);
        let is_ping = payload.ip_number == IpNumber::ICMP && !payload.fragmented && near.kind == ECHO_REQUEST;
        (Flow { host, protocol: Some(payload.ip_number), address, port, unasked, is_ping }, near)
    }

    /// The gateway keeps its own record of what it serves.
    fn is_served(&self, flow: &Flow) -> bool {
        let (Some(address), Some(port)) = (flow.address, flow.port) else { return false };
        (address == self.shared.hub_address && port == dns::PORT)
            || (flow.protocol == Some(IpNumber::TCP)
                && lock(&self.shared.names).is_served(flow.host, SocketAddr::new(address, port)))
    }

    fn record(&self, flow: &Flow) -> Option<u64> {
        let host = &self.shared.hosts.get(flow.host)?.name;
        let name = flow.address.and_then(|address| lock(&self.shared.names).name_at(address).cloned());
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
        let station = to.as_ref().and_then(|to| self.shared.judge.policy.station_at(to));
        let name = name.or(station.map(|station| station.name.clone()));
        let name = name.map(|name| name.to_string()).or(at_sinkhole.then(|| "(an unlisted name)".to_owned()));
        let (address, port) = (flow.address.map(|address| address.to_string()), flow.port);
        let describe = |decision: &policy::Decision, ruling| {
            let flow = evidence::Flow { host: host.clone(), protocol, name, address, port, ruling };
            if decision.is_allowed() { Event::NetFlow(flow) } else { Event::NetRefused(flow) }
        };
        self.shared.judge.decide(host, &action, describe).map(|(_, seq)| seq)
    }
}
