//! The part of a rule's `to` that selects packets between hosts, or raw TCP to the outside.

use ipnet::{IpNet, Ipv4Net};

use super::rules::Scope;
use crate::error::{Parsed, Problem};
use crate::name::Hostname;
use crate::network::{Ports, Protocol, Station};
use crate::path::PathPattern;
use crate::target::{Destination, Endpoint, Parts, Scheme};

pub(super) fn stream_port(endpoints: &[Endpoint]) -> Option<u16> {
    endpoints.iter().find(|one| one.scheme == Scheme::Tcp).map(|one| one.port)
}

/// Refuses what cannot hold for raw TCP to the outside. A `deny` of such a port is a `deny` of HTTP there too.
pub(super) fn settle_stream(
    rule: &crate::yaml::Node,
    allows: bool,
    endpoints: &mut Vec<Endpoint>,
) -> Parsed<()> {
    let Some(port) = stream_port(endpoints) else { return Ok(()) };
    let unread = ["methods", "access", "args", "else", "effects", "recipients", "amount", "reply"];
    if let Some((key, node)) = unread.iter().find_map(|key| Some((key, rule.field(key)?))) {
        return Err(node.problem(format!("`{key}` is for HTTP requests, and raw TCP is not read")));
    }
    if !allows {
        *endpoints = [Scheme::Http, Scheme::Https].map(|scheme| Endpoint { scheme, port }).into();
    }
    Ok(())
}

/// All that a `to` selects.
pub(super) struct Target {
    pub to: Destination,
    pub endpoints: Vec<Endpoint>,
    pub path: PathPattern,
    pub raw: Vec<Ports>,
}

impl Scope<'_> {
    pub fn station(&self, name: &Hostname) -> Option<&Station> {
        self.stations.iter().find(|station| station.names.contains(name))
    }

    /// Whether only raw traffic can go there.
    pub fn selects_no_request(&self, to: &Destination, endpoints: &[Endpoint]) -> bool {
        let has_no_http =
            |one: &Station| one.http.is_none() && *to == Destination::Service(one.names.clone());
        endpoints.is_empty() || self.stations.iter().any(has_no_http)
    }

    /// The hosts in a block, if it overlaps a named network. Then it leads nowhere else.
    pub fn inside(&self, block: IpNet) -> Option<Destination> {
        let IpNet::V4(block) = block else { return None };
        let is_in = |station: &&Station| station.addresses.iter().any(|one| block.contains(&one.addr()));
        let members = self.stations.iter().filter(is_in).map(|station| station.name.clone()).collect();
        let overlaps = |other: &Ipv4Net| block.contains(other) || other.contains(&block);
        self.networks.iter().any(|one| overlaps(&one.block)).then_some(Destination::Inside { block, members })
    }

    fn stream(&self, host: &str, port: u16) -> Parsed<Target> {
        let Target { to, path, raw, .. } = self.target(host)?;
        if matches!(&to, Destination::Name(name) if self.upstreams.get(name).is_some_and(|one| !one.url.is_a_stream()))
        {
            return Err(Problem::new(format!("the upstream of `{host}` is for HTTP"))
                .help("write it like `tcp://127.0.0.1:5432`"));
        }
        Ok(Target { to, endpoints: vec![Endpoint { scheme: Scheme::Tcp, port }], path, raw })
    }

    /// `None` unless it leads to hosts that packets can reach, on more than their HTTP ports.
    pub fn raw_target(&self, text: &str) -> Parsed<Option<Target>> {
        let scheme =
            text.trim().split_once("://").and_then(|(word, rest)| Some((Protocol::named(word)?, rest)));
        let (protocol, rest) = (scheme.map(|(protocol, _)| protocol), scheme.map_or(text, |(_, rest)| rest));
        let is_span =
            |span: &str| span.contains('-') && span.bytes().all(|b| b.is_ascii_digit() || b == b'-');
        let span = rest.rsplit_once(':').filter(|(_, span)| is_span(span.trim()));
        let Parts { scheme, host, port, path } = Parts::split(span.map_or(rest, |(rest, _)| rest), true)?;
        let span = match span {
            Some((_, span)) => Some(Ports::parse(span)?),
            None => port.map(|port| Ports::one(Protocol::Tcp, port)),
        };
        let is_http = scheme.is_some() || !path.is_empty();
        let must_be_raw = protocol.is_some() || span.is_some_and(|span| span.first != span.last);
        if is_http && must_be_raw || (protocol == Some(Protocol::Icmp) && span.is_some()) {
            return Err(Problem::new(format!("`{text}` can never apply"))
                .help("only HTTP has a path, and ICMP has no port"));
        }
        let network = self.networks.iter().find(|one| one.name.eq_ignore_ascii_case(&host));
        let block = network.map(|one| IpNet::V4(one.block)).or_else(|| super::targets::block(&host).ok());
        let station =
            Hostname::parse(&host).and_then(|name| self.station(&name)).filter(|one| one.is_direct());
        let raw = |protocol: Protocol| span.map_or(Ports::all(protocol), |span| Ports { protocol, ..span });
        let mut raw: Vec<Ports> = match (protocol, span) {
            _ if is_http => Vec::new(),
            (Some(protocol), _) => vec![raw(protocol)],
            (None, Some(_)) => vec![raw(Protocol::Tcp), raw(Protocol::Udp)],
            (None, None) => Protocol::ALL.map(raw).into(),
        };
        let to = match (station, block.and_then(|block| self.inside(block))) {
            (Some(station), _)
                if is_http || (!must_be_raw && port.is_some_and(|port| station.doors().contains(&port))) =>
            {
                return Ok(None);
            }
            (Some(station), _) => {
                raw.retain(|ports| span.is_none() || ports.are_within(&station.ports));
                if raw.is_empty() {
                    return Err(Problem::new(format!("`{}` has no such port", station.name))
                        .help("add it to that host's `ports`"));
                }
                Destination::Service(station.names.clone())
            }
            (None, Some(inside)) => inside,
            (None, None) if must_be_raw => {
                let is_a_stream = protocol == Some(Protocol::Tcp)
                    && Hostname::parse(&host).is_none_or(|name| self.station(&name).is_none());
                return match port.filter(|_| is_a_stream) {
                    Some(port) => self.stream(&host, port).map(Some),
                    None => Err(Problem::new(format!("no packet can reach `{host}`")).help(
                        "give a host of the range `ports`; only TCP can leave the range, as `tcp://name:port`",
                    )),
                };
            }
            (None, None) => return Ok(None),
        };
        let serves_http = !must_be_raw && (station.is_none() || port.is_none());
        let endpoints = if serves_http { Endpoint::all(scheme, port) } else { Vec::new() };
        let path = PathPattern::of_a_rule(path)?;
        Ok(Some(Target { to, endpoints, path, raw }))
    }
}
