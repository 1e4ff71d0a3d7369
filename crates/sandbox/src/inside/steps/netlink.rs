//! The few changes to links, addresses, routes and rules that a range needs.

use std::io;
use std::net::IpAddr;
use std::os::fd::OwnedFd;

use netlink_packet_core::{
    NLM_F_ACK, NLM_F_APPEND, NLM_F_CREATE, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload,
};
use netlink_packet_route::address::{AddressAttribute, AddressHeaderFlags, AddressMessage};
use netlink_packet_route::link::{
    InfoData, InfoKind, InfoVeth, LinkAttribute, LinkFlags, LinkInfo, LinkMessage,
};
use netlink_packet_route::neighbour::{NeighbourAttribute, NeighbourMessage, NeighbourState};
use netlink_packet_route::route::{
    RouteAttribute, RouteFlags, RouteMessage, RouteProtocol, RouteScope, RouteType,
};
use netlink_packet_route::rule::{RuleAction, RuleAttribute, RuleMessage};
use netlink_packet_route::{AddressFamily, RouteNetlinkMessage as Message};
use rustix::net::{RecvFlags, SendFlags, SocketFlags, SocketType};
use rustix::process::Pid;

pub(crate) const LOOPBACK: u32 = 1;
pub(crate) const MAIN_TABLE: u8 = libc::RT_TABLE_MAIN;
pub(crate) const LOCAL_TABLE: u8 = libc::RT_TABLE_LOCAL;

pub(crate) const HARDWARE_ADDRESS: [u8; 6] = [2, 0, 0, 0, 0, 1];

const CREATE: u16 = NLM_F_CREATE | NLM_F_APPEND;

/// A route's kind.
pub(crate) enum Via {
    /// The addresses are this namespace's own.
    Local,
    Link(u32),
    Nowhere,
    Gateway(u32, IpAddr),
}

/// Acts on the network namespace that it was opened in.
pub(crate) struct Netlink(pub OwnedFd);

fn family(address: IpAddr) -> AddressFamily {
    if address.is_ipv4() { AddressFamily::Inet } else { AddressFamily::Inet6 }
}

fn link(index: u32, flags: LinkFlags) -> LinkMessage {
    let mut message = LinkMessage::default();
    (message.header.index, message.header.flags, message.header.change_mask) = (index, flags, flags);
    message
}

impl Netlink {
    pub fn open() -> io::Result<Self> {
        let family = rustix::net::AddressFamily::NETLINK;
        Ok(Self(rustix::net::socket_with(family, SocketType::RAW, SocketFlags::CLOEXEC, None)?))
    }

    pub fn bring_up(&self, index: u32) -> io::Result<()> {
        self.request(Message::SetLink(link(index, LinkFlags::Up)), 0)
    }

    /// Makes the peer in the namespace of `pid` from the start, since moving it there is slow.
    /// Both ends have one hardware address and no ARP, so neither ever has to ask for the other.
    pub fn add_veth(&self, index: u32, peer_index: u32, pid: Pid) -> io::Result<()> {
        let end = |index, name: String, flags| {
            let mut message = link(index, flags | LinkFlags::Noarp);
            message.attributes = vec![
                LinkAttribute::IfName(name),
                LinkAttribute::Address(HARDWARE_ADDRESS.into()),
                LinkAttribute::NumTxQueues(1),
                LinkAttribute::NumRxQueues(1),
            ];
            message
        };
        let mut peer = end(peer_index, "eth0".to_owned(), LinkFlags::empty());
        peer.attributes.push(LinkAttribute::NetNsPid(pid.as_raw_pid() as u32));
        let mut ours = end(index, format!("host{index}"), LinkFlags::Up);
        let data = LinkInfo::Data(InfoData::Veth(InfoVeth::Peer(peer)));
        ours.attributes.push(LinkAttribute::LinkInfo(vec![LinkInfo::Kind(InfoKind::Veth), data]));
        self.request(Message::NewLink(ours), CREATE)
    }

    /// Moves a link to the namespace of `pid`, and makes it do without ARP, as a veth here does.
    pub fn hand_over(&self, index: u32, pid: Pid) -> io::Result<()> {
        let mut message = link(index, LinkFlags::Noarp);
        message.attributes.push(LinkAttribute::NetNsPid(pid.as_raw_pid() as u32));
        self.request(Message::SetLink(message), 0)
    }

    pub fn add_neighbour(&self, index: u32, address: IpAddr) -> io::Result<()> {
        let mut message = NeighbourMessage::default();
        (message.header.family, message.header.ifindex) = (family(address), index);
        message.header.state = NeighbourState::Permanent;
        message.attributes = vec![
            NeighbourAttribute::Destination(address.into()),
            NeighbourAttribute::LinkLayerAddress(HARDWARE_ADDRESS.into()),
        ];
        self.request(Message::NewNeighbour(message), CREATE)
    }

    pub fn add_address(&self, index: u32, address: IpAddr, prefix: u8) -> io::Result<()> {
        let mut message = AddressMessage::default();
        (message.header.family, message.header.prefix_len) = (family(address), prefix);
        (message.header.index, message.header.flags) = (index, AddressHeaderFlags::Nodad);
        message.attributes = vec![AddressAttribute::Local(address), AddressAttribute::Address(address)];
        self.request(Message::NewAddress(message), CREATE)
    }

    pub fn add_route(&self, table: u8, to: IpAddr, prefix: u8, via: Via) -> io::Result<()> {
        let mut message = RouteMessage::default();
        let header = &mut message.header;
        (header.address_family, header.destination_prefix_length) = (family(to), prefix);
        (header.table, header.protocol) = (table, RouteProtocol::Static);
        let index;
        (header.kind, header.scope, index) = match via {
            Via::Local => (RouteType::Local, RouteScope::Host, LOOPBACK),
            Via::Nowhere => (RouteType::Unreachable, RouteScope::Universe, 0),
            Via::Link(index) => (RouteType::Unicast, RouteScope::Link, index),
            Via::Gateway(index, gateway) => {
                header.flags = if gateway.is_ipv4() { RouteFlags::Onlink } else { RouteFlags::empty() };
                message.attributes.push(RouteAttribute::Gateway(gateway.into()));
                (RouteType::Unicast, RouteScope::Universe, index)
            }
        };
        message.attributes.push(RouteAttribute::Destination(to.into()));
        message.attributes.extend((index != 0).then_some(RouteAttribute::Oif(index)));
        self.request(Message::NewRoute(message), CREATE)
    }

    /// Makes this namespace's own packets consult `table` before the local one.
    pub fn route_own_packets_by(&self, table: u8, like: IpAddr) -> io::Result<()> {
        let rule = |priority, table, from_here: bool| {
            let mut message = RuleMessage::default();
            (message.header.family, message.header.table) = (family(like), table);
            message.header.action = RuleAction::ToTable;
            message.attributes.push(RuleAttribute::Priority(priority));
            message.attributes.extend(from_here.then(|| RuleAttribute::Iifname("lo".to_owned())));
            message
        };
        self.request(Message::NewRule(rule(1, table, true)), CREATE)?;
        self.request(Message::NewRule(rule(2, LOCAL_TABLE, false)), CREATE)?;
        self.request(Message::DelRule(rule(0, LOCAL_TABLE, false)), 0)
    }

    /// Makes IPv4 packets with this mark consult `table` before the local one.
    pub fn route_marked_packets_by(&self, table: u8, mark: u32) -> io::Result<()> {
        let mut message = RuleMessage::default();
        (message.header.family, message.header.table) = (AddressFamily::Inet, table);
        message.header.action = RuleAction::ToTable;
        message.attributes = vec![RuleAttribute::Priority(1), RuleAttribute::FwMark(mark)];
        self.request(Message::NewRule(message), CREATE)
    }

    fn request(&self, message: Message, flags: u16) -> io::Result<()> {
        let mut message = NetlinkMessage::from(message);
        message.header.flags = NLM_F_REQUEST | NLM_F_ACK | flags;
        message.finalize();
        let mut bytes = vec![0; message.buffer_len()];
        message.serialize(&mut bytes);
        rustix::net::send(&self.0, &bytes, SendFlags::empty())?;
        let mut reply = [0; 4096];
        rustix::net::recv(&self.0, &mut reply, RecvFlags::empty())?;
        match NetlinkMessage::<Message>::deserialize(&reply).map_err(io::Error::other)?.payload {
            NetlinkPayload::Error(ack) if ack.code.is_none() => Ok(()),
            NetlinkPayload::Error(error) => Err(error.to_io()),
            _ => Err(io::Error::other("the kernel gave an unexpected reply")),
        }
    }
}
