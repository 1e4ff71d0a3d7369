//! The hosts, networks and upstreams that a rule may name.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::{IpNet, Ipv4Net};

use super::stages::Staging;
use super::values;
use crate::syntax::{Node, Parsed, Problem};
use crate::types::{
    AGENT, Destination, Endpoint, Host, Hostname, Network, Service, Stage, Station, Upstream, parse_hostname,
};

/// What rules may refer to.
pub(super) struct Scope<'a> {
    pub stage: Stage,
    pub agent: &'a Host,
    pub staging: &'a Staging,
    pub services: &'a [Service],
    pub stations: &'a [Station],
    pub networks: &'a [Network],
    /// The services of other stages.
    pub absent: &'a [Hostname],
    pub upstreams: &'a BTreeMap<Hostname, Upstream>,
}

impl Scope<'_> {
    /// The service that has this name.
    pub fn service(&self, name: &Hostname) -> Option<&Service> {
        self.services.iter().find(|service| service.names.contains(name))
    }

    pub fn service_names(&self) -> impl Iterator<Item = &str> {
        self.services.iter().map(|service| service.name.as_str())
    }

    /// The host that has this name, which may be the agent.
    pub fn station(&self, name: &Hostname) -> Option<&Station> {
        self.stations.iter().find(|station| station.names.contains(name))
    }

    /// The error for a name that no service of this stage has.
    pub fn no_such_service(&self, name: &Hostname) -> Problem {
        if self.absent.contains(name) {
            return Problem::new(format!("the service `{name}` is not in the stage `{}`", self.stage.name()))
                .help("give this entry the same `stages` as the service");
        }
        let problem = Problem::new(format!("no service is called `{name}`"));
        match self.service_names().collect::<Vec<_>>().as_slice() {
            [] => problem.help("declare it under `services`"),
            names => problem.choices(name.as_str(), names),
        }
    }

    /// The service that a node names.
    pub fn named_service(&self, node: &Node) -> Parsed<&Service> {
        let name = node.parsed(parse_hostname)?;
        self.service(&name).ok_or_else(|| self.no_such_service(&name).at(node.span))
    }

    /// The hosts that a `from` or an `in` names. With none, it is the agent.
    pub fn sources_or_agent(&self, node: Option<&Node>) -> Parsed<BTreeSet<String>> {
        node.map_or_else(|| Ok([AGENT.to_owned()].into()), |node| self.sources(node))
    }

    /// A network stands for each host on it.
    fn sources(&self, node: &Node) -> Parsed<BTreeSet<String>> {
        let source = |node: &Node| {
            let name = node.parsed(parse_hostname)?;
            let network = self.networks.iter().find(|one| one.name == name.as_str());
            if let Some(Destination::Inside { members, .. }) =
                network.and_then(|one| self.inside(one.block.into()))
            {
                return Ok(members.iter().map(Hostname::to_string).collect());
            }
            match self.station(&name) {
                Some(station) => Ok(vec![station.name.to_string()]),
                None if self.absent.contains(&name) => Err(self.no_such_service(&name).at(node.span)),
                None => {
                    let hosts: Vec<&str> = [AGENT].into_iter().chain(self.service_names()).collect();
                    Err(node.problem(format!("no host is called `{name}`")).choices(name.as_str(), &hosts))
                }
            }
        };
        Ok(values::not_empty(node, "from")?
            .iter()
            .map(source)
            .collect::<Parsed<Vec<Vec<String>>>>()?
            .into_iter()
            .flatten()
            .collect())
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
}
