//! Addresses that an outside name must not lead to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Whether the address belongs to this machine or a network near it, or is no single host's.
pub fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_private_v4(address),
        IpAddr::V6(address) => embedded(address).map_or_else(|| is_private_v6(address), is_private_v4),
    }
}

fn is_private_v4(address: Ipv4Addr) -> bool {
    address.is_loopback()
        || address.is_private()
        || address.is_link_local()
        || matches!(
            address.octets(),
            [0, ..] // this network
            | [100, 64..=127, ..] // carrier-grade NAT, and some clouds' metadata
            | [168, 63, 129, 16] // Azure's host agent
            | [192, 0, 0, _] // protocol assignments
            | [198, 18 | 19, ..] // benchmarking
            | [224..=255, ..] // multicast and reserved
        )
}

/// Everything outside global unicast, and Teredo and benchmarking inside it.
fn is_private_v6(address: Ipv6Addr) -> bool {
    !matches!(address.segments(), [0x2000..=0x3fff, ..]) || matches!(address.segments(), [0x2001, 0 | 2, ..])
}

/// The IPv4 address that a mapped, NAT64 or 6to4 address leads to.
fn embedded(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => Some(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low))),
        _ => None,
    }
}
