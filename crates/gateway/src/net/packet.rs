//! Reads the headers of a packet that has reached the hub.

use std::net::{IpAddr, Ipv4Addr};

use contract::{Ports, Protocol};
use etherparse::{EtherType, IpNumber, LaxNetSlice, LaxSlicedPacket};

pub(super) const SYN: u8 = 2;
pub(super) const ECHO_REPLY: u8 = 0;
pub(super) const UNREACHABLE: u8 = 3;
pub(super) const ECHO_REQUEST: u8 = 8;

/// What tells one flow of packets from another.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Flow {
    pub host: usize,
    pub protocol: Option<IpNumber>,
    pub address: Option<IpAddr>,
    pub port: Option<u16>,
    /// The host's kernel sent it by itself.
    pub unasked: bool,
    pub is_ping: bool,
}

impl Flow {
    pub fn ports(&self) -> Option<Ports> {
        match self.protocol? {
            IpNumber::TCP => Some(Ports::one(Protocol::Tcp, self.port?)),
            IpNumber::UDP => Some(Ports::one(Protocol::Udp, self.port?)),
            _ => self.is_ping.then(|| Ports::all(Protocol::Icmp)),
        }
    }
}

/// What else a packet says, by which an answer is told from a new flow.
#[derive(Default)]
pub(crate) struct Near {
    pub address: Option<IpAddr>,
    pub port: u16,
    /// TCP's flags, or ICMP's type.
    pub kind: u8,
    pub is_later_fragment: bool,
}

/// `bytes` start at the network header. With `from_hub`, they are the hub's reset to a segment.
pub(crate) fn read(
    hub_address: Ipv4Addr,
    host: usize,
    from_hub: bool,
    ether_type: EtherType,
    bytes: &[u8],
) -> (Flow, Near) {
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
        (IpNumber::ICMP, Some(&UNREACHABLE), to) => to == hub_address,
        _ => false,
    };
    let address = Some(if from_hub { source } else { destination });
    near.address = Some(if from_hub { destination } else { source });
    near.kind =
        payload.payload.get(if payload.ip_number == IpNumber::TCP { 13 } else { 0 }).copied().unwrap_or(0);
    let is_ping = payload.ip_number == IpNumber::ICMP && !payload.fragmented && near.kind == ECHO_REQUEST;
    (Flow { host, protocol: Some(payload.ip_number), address, port, unasked, is_ping }, near)
}
