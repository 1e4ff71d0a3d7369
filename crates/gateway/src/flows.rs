//! Records the packets that reached the hub and went nowhere, one event for each flow.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use contract::UrlHost;
use etherparse::{EtherType, IpNumber, LaxNetSlice, LaxSlicedPacket};
use evidence::Event;
use policy::Action;

use crate::names::SINKHOLE;
use crate::{Shared, dns, lock};

/// With more flows than this, the repeats so far are written out and counting starts again.
const MAX_REMEMBERED: usize = 1 << 16;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Flow {
    host: usize,
    protocol: Option<IpNumber>,
    address: Option<IpAddr>,
    port: Option<u16>,
    /// The host's kernel sent it by itself.
    unasked: bool,
}

pub struct Flows {
    shared: Arc<Shared>,
    /// Each flow's event, and how many packets came after the first.
    seen: HashMap<Flow, (u64, u64)>,
}

impl Flows {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, seen: HashMap::new() }
    }

    /// `bytes` start at the network header. With `from_hub`, they are the hub's reset to a segment.
    pub fn observe(&mut self, host: usize, from_hub: bool, ether_type: u16, bytes: &[u8]) {
        let flow = self.read(host, from_hub, EtherType(ether_type), bytes);
        if self.is_served(&flow) {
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

    fn read(&self, host: usize, from_hub: bool, ether_type: EtherType, bytes: &[u8]) -> Flow {
        let (source, destination, payload): (IpAddr, IpAddr, _) =
            match LaxSlicedPacket::from_ether_type(ether_type, bytes).net {
                Some(LaxNetSlice::Ipv4(ip)) => (
                    ip.header().source_addr().into(),
                    ip.header().destination_addr().into(),
                    ip.payload().clone(),
                ),
                Some(LaxNetSlice::Ipv6(ip)) => (
                    ip.header().source_addr().into(),
                    ip.header().destination_addr().into(),
                    ip.payload().clone(),
                ),
                _ => {
                    return Flow {
                        host,
                        protocol: None,
                        address: None,
                        port: None,
                        unasked: ether_type == EtherType::ARP,
                    };
                }
            };
        let port = match (payload.ip_number, payload.payload) {
            _ if payload.fragmented => None,
            (IpNumber::TCP | IpNumber::UDP, [a, b, c, d, ..]) => {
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
            (IpNumber::ICMP, Some(3), to) => to == self.shared.hub_address,
            _ => false,
        };
        let address = Some(if from_hub { source } else { destination });
        Flow { host, protocol: Some(payload.ip_number), address, port, unasked }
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
            Some(to) => Action::Flow {
                to,
                port: flow.port,
                tcp: flow.protocol == Some(IpNumber::TCP) && flow.port.is_some(),
            },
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
        let name = name.map(|name| name.to_string()).or(at_sinkhole.then(|| "(an unlisted name)".to_owned()));
        let (address, port) = (flow.address.map(|address| address.to_string()), flow.port);
        let describe =
            |_: &_, ruling| Event::NetRefused { host: host.clone(), protocol, name, address, port, ruling };
        self.shared.judge.decide(host, &action, describe).map(|(_, seq)| seq)
    }
}
