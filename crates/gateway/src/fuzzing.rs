//! The way in for `fuzz/`, to readers that are otherwise reached only through a hub's packet socket or SSH.

/// Reads `bytes` as a packet, from its network header on.
pub fn read_packet(from_hub: bool, ether_type: u16, bytes: &[u8]) {
    crate::net::packet::read(sandbox::HUB_ADDRESS, 0, from_hub, etherparse::EtherType(ether_type), bytes);
}

/// The command that an SSH server would be sent, for the one that a client has asked for.
pub fn git_command(line: &str) -> Option<String> {
    crate::protocol::ssh::GitCommand::read(line, "git".to_owned(), None).map(|command| command.line())
}
