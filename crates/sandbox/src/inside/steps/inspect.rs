//! The quick form of `check`, which the meter runs in the hub. It reads state, and sends nothing.

use std::fs;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket};
use std::path::Path;

use rustix::thread::CapabilitySet;

use super::powers::MOST;
use super::procfs::{process_numbers, read_text, sum};
use crate::mount_table::{Mount, mounts_in};

/// The clouds' metadata services, and a public address of each family.
pub const FAR_ADDRESSES: [(&str, IpAddr); 4] = [
    ("metadata", IpAddr::V4(Ipv4Addr::new(169, 254, 169, 254))),
    ("metadata", IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254))),
    ("public", IpAddr::V4(Ipv4Addr::new(1, 1, 1, 1))),
    ("public", IpAddr::V6(Ipv6Addr::new(0x2606, 0x4700, 0, 0, 0, 0, 0, 0x1111))),
];
/// Some modules put an idle link of their own in every namespace.
const IDLE_LINKS: &[&str] =
    &["lo", "tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0"];

/// Whether a packet to the address would leave this network namespace. Connecting a UDP socket only looks the route up.
pub fn route_to(address: IpAddr) -> bool {
    let any: IpAddr =
        if address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let source = UdpSocket::bind((any, 0))
        .and_then(|socket| socket.connect((address, 9)).and_then(|()| socket.local_addr()));
    // To an address of its own, it would send from that address, or in IPv6 from the loopback's.
    source.is_ok_and(|source| source.ip() != address && !source.ip().is_loopback())
}

pub(crate) fn flaws() -> io::Result<Vec<String>> {
    let is_a_hosts = |link: &str| link.strip_prefix("host").is_some_and(|index| index.parse::<u32>().is_ok());
    let strangers = links(&fs::read_to_string("/proc/self/net/dev")?)
        .filter(|link| !is_a_hosts(link))
        .collect::<Vec<_>>();
    let mut flaws: Vec<String> =
        strangers.iter().map(|link| format!("the hub has the link {link}")).collect();
    let routed = FAR_ADDRESSES.iter().filter(|(_, address)| route_to(*address));
    flaws.extend(routed.map(|(_, address)| format!("the hub has a route to {address}")));
    for pid in process_numbers()? {
        flaws.extend(of_an_init(Path::new(&format!("/proc/{pid}"))).unwrap_or_default());
    }
    Ok(flaws)
}

fn links(table: &str) -> impl Iterator<Item = String> {
    let names = table.lines().filter_map(|line| Some(line.split_once(':')?.0.trim()));
    names.filter(|name| !IDLE_LINKS.contains(name)).map(str::to_owned)
}

/// The flaws of the process in `folder` if it is a host's init, or `None` for any other process and for one
/// that has just ended.
fn of_an_init(folder: &Path) -> Option<Vec<String>> {
    let status = read_text(&folder.join("status")).filter(|status| sum(status, &["PPid"]) == 1)?;
    let table = read_text(&folder.join("net/dev"))?;
    let bounds =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("CapBnd:")?.trim(), 16).ok());
    let gains_privileges = sum(&status, &["NoNewPrivs"]) != 1
        && mounts_in(&fs::read(folder.join("mountinfo")).ok()?).iter().any(has_foreign_set_id_programs);
    // The links that a host makes for itself have both ends in that host.
    let makes_links = bounds.is_some_and(|bounds| bounds & CapabilitySet::NET_ADMIN.bits() != 0);
    let lacks = [
        (gains_privileges, "a host can gain privileges"),
        (sum(&status, &["Seccomp"]) != 2, "a host has no seccomp filter"),
        (bounds.is_none_or(|bounds| bounds & !MOST.bits() != 0), "a host has too many capabilities"),
    ];
    let strangers = links(&table)
        .filter(|link| link != "eth0" && !makes_links)
        .map(|link| format!("a host has the link {link}"));
    Some(
        lacks
            .iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, flaw)| (*flaw).to_owned())
            .chain(strangers)
            .collect(),
    )
}

/// Only an image's own programs may be set-id. What is mounted under `/dev` and `/proc` holds no program.
fn has_foreign_set_id_programs(mount: &Mount) -> bool {
    let is_the_image = mount.kind == "overlay" && mount.options.contains("/changed,");
    mount.heeds_set_id && !is_the_image && !["/dev", "/proc"].iter().any(|own| mount.point.starts_with(own))
}
