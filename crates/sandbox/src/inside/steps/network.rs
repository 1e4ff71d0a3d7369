//! The network of the hub and of each host.
//!
//! The hub takes every address as its own, and forwards only what its packet rules mark. So any other
//! packet either finds a listener that the gateway has bound for that host, or is refused at once.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::Path;

use rustix::process::Pid;

use super::netlink::{LOCAL_TABLE, LOOPBACK, MAIN_TABLE, Netlink, Via};
use crate::error::{Setup, Step};
use crate::spec::{HUB_ADDRESS, HostSpec, Link, MARK, Routing};

const ANY_V4: IpAddr = IpAddr::V4(Ipv4Addr::UNSPECIFIED);
const ANY_V6: IpAddr = IpAddr::V6(Ipv6Addr::UNSPECIFIED);
/// IPv6 has no reverse-path filter. With only link-local addresses, a reply cannot cross to another host.
const HUB_V6: IpAddr = IpAddr::V6(Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0, 1));
const HOST_V6: IpAddr = IpAddr::V6(Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0, 2));
/// The routes to hosts. Only the hub's own packets and marked ones use them: to a host, another's address is the hub's.
const HOSTS_TABLE: u8 = 100;
pub(crate) const HOST_END: u32 = 2;

/// A new namespace inherits some of these from the machine, so each is set.
const HUB_SETTINGS: &[(&str, &str)] = &[
    ("ipv4/ip_forward", "0"),
    ("ipv4/conf/all/rp_filter", "1"),
    ("ipv4/conf/default/rp_filter", "1"),
    ("ipv4/conf/all/accept_local", "0"),
    ("ipv4/conf/default/accept_local", "0"),
    ("ipv4/icmp_echo_ignore_all", "1"),
    ("ipv4/icmp_ratemask", "0"),
    ("ipv6/conf/all/forwarding", "0"),
    ("ipv6/conf/default/disable_ipv6", "0"),
    ("ipv6/conf/default/addr_gen_mode", "1"),
    ("ipv6/conf/default/accept_ra", "0"),
    ("ipv6/icmp/echo_ignore_all", "1"),
    ("ipv6/icmp/ratemask", "\n"),
];

/// With the second, a marked packet's source is checked against the hosts' routes.
const ROUTER_SETTINGS: &[(&str, &str)] = &[("ipv4/ip_forward", "1"), ("ipv4/conf/all/src_valid_mark", "1")];
const HOST_SETTINGS: &[(&str, &str)] = &[("ipv4/ip_unprivileged_port_start", "0")];
const LINK_SETTINGS: &[(&str, &str)] = &[
    ("ipv6/conf/eth0/addr_gen_mode", "1"),
    ("ipv6/conf/eth0/accept_ra", "0"),
    ("ipv6/conf/eth0/disable_ipv6", "0"),
];

fn has_ipv6() -> bool {
    Path::new("/proc/sys/net/ipv6").exists()
}

fn apply(settings: &[(&str, &str)]) -> io::Result<()> {
    let ipv6 = has_ipv6();
    let mut wanted = settings.iter().filter(|(name, _)| ipv6 || name.starts_with("ipv4/"));
    wanted.try_for_each(|(name, value)| std::fs::write(format!("/proc/sys/net/{name}"), value))
}

pub(crate) struct HubNetwork(Netlink);

impl HubNetwork {
    pub fn build(routing: Option<&Routing>) -> Setup<Self> {
        apply(HUB_SETTINGS).step("set the hub's network options")?;
        let route = || -> io::Result<Netlink> {
            let netlink = Netlink::open()?;
            netlink.bring_up(LOOPBACK)?;
            netlink.add_address(LOOPBACK, HUB_ADDRESS.into(), 32)?;
            for any in [ANY_V4].into_iter().chain(has_ipv6().then_some(ANY_V6)) {
                netlink.route_own_packets_by(HOSTS_TABLE, any)?;
                netlink.add_route(LOCAL_TABLE, any, 0, Via::Local)?;
            }
            Ok(netlink)
        };
        let netlink = route().step("set up the hub's routes")?;
        if let Some(routing) = routing {
            super::nftables::install(routing)
                .step("set the hub's packet rules, which need nf_tables and nf_conntrack")?;
            let forward = || {
                netlink.route_marked_packets_by(HOSTS_TABLE, MARK)?;
                let mut networks = routing.networks.iter();
                networks.try_for_each(|(start, prefix)| {
                    netlink.add_route(LOCAL_TABLE, (*start).into(), *prefix, Via::Nowhere)
                })?;
                apply(ROUTER_SETTINGS)
            };
            forward().step("route between the hosts")?;
        }
        Ok(Self(netlink))
    }

    /// A guest's kernel takes packets only as a wire would carry them.
    pub fn stop_offloading(&self, link: Link) -> io::Result<()> {
        crate::sys::stop_offloading(&self.0.0, &format!("host{}", link.index()))
    }

    /// Links the network namespace of `pid` to the hub.
    pub fn plug(&self, link: Link, addresses: &[(Ipv4Addr, u8)], pid: Pid) -> io::Result<()> {
        self.0.add_veth(link.index(), HOST_END, pid)?;
        for (address, prefix) in addresses {
            self.0.add_route(HOSTS_TABLE, (*address).into(), 32, Via::Link(link.index()))?;
            if *prefix < 32 {
                self.0.add_route(LOCAL_TABLE, (*address).into(), 32, Via::Local)?;
            }
        }
        if has_ipv6() {
            // The hub needs an address of its own on the link to refuse a datagram from.
            self.0.add_address(link.index(), HUB_V6, 128)?;
            self.0.add_route(HOSTS_TABLE, HOST_V6, 128, Via::Link(link.index()))?;
        }
        Ok(())
    }
}

/// A host with no default route would send no packet, and there would be no attempt to record.
pub(crate) fn configure_host(host: &HostSpec) -> io::Result<()> {
    apply(HOST_SETTINGS)?;
    let netlink = Netlink::open()?;
    netlink.bring_up(LOOPBACK)?;
    apply(&[("ipv4/ping_group_range", &format!("{0} {0}", host.ids().1))])?;
    if host.link.is_none() {
        return Ok(());
    }
    apply(LINK_SETTINGS)?;
    netlink.bring_up(HOST_END)?;
    host.addresses
        .iter()
        .try_for_each(|(address, prefix)| netlink.add_address(HOST_END, (*address).into(), *prefix))?;
    netlink.add_route(MAIN_TABLE, ANY_V4, 0, Via::Gateway(HOST_END, HUB_ADDRESS.into()))?;
    if has_ipv6() {
        netlink.add_address(HOST_END, HOST_V6, 64)?;
        netlink.add_route(MAIN_TABLE, ANY_V6, 0, Via::Gateway(HOST_END, HUB_V6))?;
    }
    Ok(())
}

/// runsc takes over the link with its addresses, routes and neighbours. Its own stack would ask for each by ARP.
pub(crate) fn configure_for_gvisor(host: &HostSpec) -> io::Result<()> {
    apply(&[("ipv4/ip_forward", "0")])?;
    let netlink = Netlink::open()?;
    // With no network of its own on the link, all goes by way of the hub.
    let addresses = host.addresses.iter().map(|(address, _)| (*address, 32)).collect();
    configure_host(&HostSpec { addresses, user: crate::User::Root, image: None, ..host.clone() })?;
    let hub = [HUB_ADDRESS.into()].into_iter().chain(has_ipv6().then_some(HUB_V6));
    hub.filter(|_| host.link.is_some()).try_for_each(|address| netlink.add_neighbour(HOST_END, address))
}

/// The link has no address here, and only carries the frames of the socket that this gives.
pub(crate) fn configure_for_vm(host: &HostSpec) -> io::Result<Option<std::os::fd::OwnedFd>> {
    use rustix::net::{AddressFamily, SocketFlags, SocketType, eth, sockopt};
    let netlink = Netlink::open()?;
    netlink.bring_up(LOOPBACK)?;
    if host.link.is_none() {
        return Ok(None);
    }
    apply(&[("ipv4/ip_forward", "0"), ("ipv6/conf/eth0/disable_ipv6", "1")])?;
    netlink.bring_up(HOST_END)?;
    let socket = rustix::net::socket_with(
        AddressFamily::PACKET,
        SocketType::RAW,
        SocketFlags::CLOEXEC,
        Some(eth::ALL),
    )?;
    sockopt::set_socket_recv_buffer_size(&socket, 4 << 20)?;
    crate::sys::bind_packets(&socket, HOST_END).map(|()| Some(socket))
}

/// The addresses on which this network namespace listens on `port`.
pub(crate) fn listeners(port: u16, udp: bool) -> Vec<IpAddr> {
    let (protocol, listening) = if udp { ("udp", "07") } else { ("tcp", "0A") };
    let listener = |line: &str| {
        let mut fields = line.split_whitespace();
        let ((address, own_port), state) = (fields.nth(1)?.split_once(':')?, fields.nth(1)?);
        // The kernel prints each four bytes of the address as a number in the machine's own order.
        let words =
            address.as_bytes().chunks(8).map(|word| u32::from_str_radix(str::from_utf8(word).ok()?, 16).ok());
        let bytes: Vec<u8> =
            words.collect::<Option<Vec<_>>>()?.into_iter().flat_map(u32::to_ne_bytes).collect();
        let v4 = <[u8; 4]>::try_from(bytes.as_slice()).map(IpAddr::from);
        let address = v4.or_else(|_| <[u8; 16]>::try_from(bytes.as_slice()).map(IpAddr::from)).ok()?;
        (state == listening && u16::from_str_radix(own_port, 16) == Ok(port))
            .then_some(address.to_canonical())
    };
    let tables = ["", "6"]
        .map(|version| std::fs::read_to_string(format!("/proc/net/{protocol}{version}")).unwrap_or_default());
    tables.iter().flat_map(|table| table.lines().filter_map(listener)).collect()
}
