//! `networks`, and each host's place on them.

use std::collections::HashSet;
use std::net::Ipv4Addr;
use std::sync::Arc;

use ipnet::Ipv4Net;

use super::locks;
use crate::syntax::{Fields, Node, Parsed, Problem};
use crate::types::{Hostname, Network, Ports, Protocol, Station, parse_hostname};

/// Where a host on no named network is, by its place among the hosts.
const FIRST_HOST: Ipv4Addr = Ipv4Addr::new(198, 19, 0, 2);
/// No host can have an address in these.
const RESERVED: [&str; 5] = ["0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "198.18.0.0/15", "224.0.0.0/3"];

fn overlap(a: &Ipv4Net, b: &Ipv4Net) -> bool {
    a.contains(b) || b.contains(a)
}

fn block(text: &str) -> Parsed<Ipv4Net> {
    let problem = |what: &str| Problem::new(format!("`{text}` {what}")).help("write it like `10.44.1.0/24`");
    let block: Ipv4Net = text.trim().parse().map_err(|_| problem("is not a block of IPv4 addresses"))?;
    match RESERVED.iter().filter_map(|one| one.parse().ok()).any(|one| overlap(&one, &block)) {
        true => Err(problem("holds addresses that no host can have")),
        false if block != block.trunc() => Err(problem("is not the start of a block")),
        false if block.prefix_len() > 29 => Err(problem("is too small")),
        false => Ok(block),
    }
}

/// Reads `networks`. One with no block gets a free one.
pub(super) fn networks(contract: &Fields<'_>) -> Parsed<Vec<Network>> {
    let entries = contract.map("networks")?;
    let mut taken: Vec<Ipv4Net> = entries.iter().filter_map(|(_, node)| node.parsed(block).ok()).collect();
    let mut networks: Vec<Network> = Vec::new();
    for (key, node) in entries {
        let name = key.parsed(parse_hostname)?.to_string();
        let mut spare = (0..=255).filter_map(|third| Ipv4Net::new([10, 44, third, 0].into(), 24).ok());
        let block = match node.is_null() {
            false => node.parsed(block)?,
            true => spare.find(|one| !taken.iter().any(|other| overlap(one, other))).ok_or_else(|| {
                key.problem("no block is free for this network").help("give it one, such as `10.45.0.0/24`")
            })?,
        };
        if let Some(other) = networks.iter().find(|other| overlap(&other.block, &block) || other.name == name)
        {
            return Err(key.problem(format!("this network overlaps `{}`", other.name)));
        }
        taken.push(block);
        networks.push(Network { name, block });
    }
    Ok(networks)
}

/// A host's entry, with the names and the HTTP port that were read from it.
pub(super) type Entry<'a> = (&'a Node, Hostname, Arc<[Hostname]>, Option<u16>);

/// Gives each host its addresses and its raw ports.
pub(super) fn stations(
    entries: Vec<Entry<'_>>,
    networks: &[Network],
    folder: &std::path::Path,
) -> Parsed<Vec<Station>> {
    let places = entries.iter().map(|(node, ..)| places(node, networks)).collect::<Parsed<Vec<_>>>()?;
    let mut taken = HashSet::new();
    for (_, node, address) in places.iter().flatten() {
        if let Some(address) = address.filter(|address| !taken.insert(*address)) {
            return Err(node.problem(format!("two hosts have the address {address}")));
        }
    }
    let mut stations = Vec::new();
    for (((node, name, names, http), places), number) in entries.into_iter().zip(places).zip(0..) {
        if let Some(twin) = networks.iter().find(|one| names.iter().any(|name| name.as_str() == one.name)) {
            return Err(node.problem(format!("`{}` names both a host and a network", twin.name)));
        }
        let mut addresses = Vec::new();
        for (network, node, address) in places {
            // By custom, the first address is a router's.
            let address = address.or_else(|| network.block.hosts().skip(1).find(|free| taken.insert(*free)));
            let address = address.and_then(|one| Ipv4Net::new(one, network.block.prefix_len()).ok());
            addresses.push(address.ok_or_else(|| node.problem(format!("`{}` is full", network.name)))?);
        }
        if addresses.is_empty() {
            addresses.push(Ipv4Addr::from_bits(FIRST_HOST.to_bits() + number).into());
        }
        let is_decoy = node.field("decoy").map_or(Ok(false), Node::flag)?;
        let mirror = locks::mirror(node, folder)?.map(Arc::new);
        let stands_in = node.field("stages").is_some();
        let mut station = Station {
            name,
            names,
            http,
            ports: Vec::new(),
            is_decoy,
            stands_in,
            is_a_tool: false,
            mirror,
            addresses,
        };
        for node in node.items("ports") {
            let ports = node.parsed(Ports::parse)?;
            if station.http_ports().into_iter().any(|port| ports == Ports::one(Protocol::Tcp, port)) {
                return Err(node
                    .problem(format!(
                        "the gateway serves port {} as HTTP, so it cannot be raw too",
                        ports.first
                    ))
                    .help("remove it here, or remove `http`"));
            }
            station.ports.push(ports);
        }
        stations.push(station);
    }
    Ok(stations)
}

/// A host's `networks`: a list of names, or each name with an address.
fn places<'a>(
    host: &'a Node,
    networks: &'a [Network],
) -> Parsed<Vec<(&'a Network, &'a Node, Option<Ipv4Addr>)>> {
    let written: Vec<(&Node, Option<&Node>)> = match host.field("networks") {
        Some(node) if node.is_map() => {
            node.entries()?.iter().map(|(key, value)| (key, Some(value).filter(|v| !v.is_null()))).collect()
        }
        node => node.map_or(&[][..], Node::one_or_many).iter().map(|name| (name, None)).collect(),
    };
    let place = |(key, address): (&'a Node, Option<&Node>)| {
        let name = key.text()?;
        let network = networks.iter().find(|one| one.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            key.problem(format!("no network is called `{name}`")).help("declare it under `networks`")
        })?;
        let within = |text: &str| {
            let block = network.block;
            let is_a_hosts = |one: &Ipv4Addr| block.network() < *one && *one < block.broadcast();
            let address = text.trim().parse().ok().filter(is_a_hosts);
            address.ok_or_else(|| Problem::new(format!("`{text}` is not an address for a host in {block}")))
        };
        Ok((network, key, address.map(|node| node.parsed(within)).transpose()?))
    };
    written.into_iter().map(place).collect()
}
