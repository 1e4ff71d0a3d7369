//! The way in for `fuzz/`, to a reader that is otherwise reached only through a hub's packet socket.

/// Reads `bytes` as a packet, from its network header on.
pub fn read_packet(from_hub: bool, ether_type: u16, bytes: &[u8]) {
    crate::net::packet::read(sandbox::HUB_ADDRESS, 0, from_hub, etherparse::EtherType(ether_type), bytes);
}
