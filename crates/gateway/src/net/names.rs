//! Gives each name an address of its own, so that a socket alone says which name a client asked for.

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use contract::{HostPort, Hostname, Station, UrlHost};

use super::listen::accept_all;
use super::serve::serve;
use super::server::Server;
use crate::error::StartError;
use crate::pipeline::{Host, Place};
use crate::sync::lock;

/// Where every name leads that no rule mentions.
pub(crate) const SINKHOLE: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);
const FIRST_NAME: u32 = Ipv4Addr::new(198, 18, 1, 1).to_bits();
/// A wildcard rule admits names without end, and each costs descriptors.
const MAX_LISTENERS: usize = 8192;

/// The range's network, as the gateway serves it.
pub(crate) struct Network {
    pub server: Arc<Server>,
    pub hosts: Vec<Arc<Host>>,
    pub stations: Vec<Station>,
    /// Where the name server is.
    pub hub_address: Ipv4Addr,
    pub(super) names: Mutex<Names>,
}

#[derive(Default)]
pub(super) struct Names {
    addresses: HashMap<Hostname, Ipv4Addr>,
    names: HashMap<IpAddr, Hostname>,
    /// Each listener, with the host that it is for.
    served: HashSet<(usize, SocketAddr)>,
}

impl Names {
    pub fn name_at(&self, address: IpAddr) -> Option<&Hostname> {
        self.names.get(&address)
    }

    pub fn is_served(&self, host: usize, address: SocketAddr) -> bool {
        self.served.contains(&(host, address))
    }

    fn assign(&mut self, name: &Hostname) -> Ipv4Addr {
        if let Some(known) = self.addresses.get(name) {
            return *known;
        }
        let address = Ipv4Addr::from_bits(FIRST_NAME + self.addresses.len() as u32);
        self.addresses.insert(name.clone(), address);
        self.names.insert(address.into(), name.clone());
        address
    }

    fn listen(&mut self, server: &Arc<Server>, host: &Arc<Host>, place: Place) -> io::Result<()> {
        let address = place.address;
        if self.is_served(host.index, address) {
            return Ok(());
        }
        if self.served.len() == MAX_LISTENERS {
            return Err(io::Error::other(format!("the range already has {MAX_LISTENERS} listeners")));
        }
        let (its_server, its_host) = (server.clone(), host.clone());
        accept_all(&server.pipeline, host, address, move |stream| {
            let serving = serve(its_server.clone(), its_host.clone(), place.clone(), stream);
            let ending = its_host.settled.clone().run_until_cancelled_owned(serving);
            async move { _ = ending.await }
        })?;
        self.served.insert((host.index, address));
        Ok(())
    }
}

impl Network {
    pub fn new(server: Server, hosts: Vec<String>, stations: Vec<Station>, hub_address: Ipv4Addr) -> Self {
        let hosts =
            hosts.into_iter().enumerate().map(|(index, name)| Arc::new(Host::new(index, name))).collect();
        Self { server: server.into(), hosts, stations, hub_address, names: Mutex::default() }
    }

    /// The address to answer with. Its listeners are bound by the time that this returns.
    pub(super) fn address_for(&self, host: &Arc<Host>, name: &Hostname) -> io::Result<Ipv4Addr> {
        let policy = &self.server.pipeline.judge.policy;
        if let Some(address) = policy.address_of(&host.name, name) {
            return Ok(address);
        }
        let to = UrlHost::Name(name.clone());
        let ports = policy.ports(&host.name, &to);
        if ports.is_empty() {
            return Ok(SINKHOLE);
        }
        let mut names = lock(&self.names);
        let address = names.assign(name);
        for port in ports {
            names.listen(
                &self.server,
                host,
                Place { address: (address, port).into(), to: Some(to.clone()) },
            )?;
        }
        Ok(address)
    }

    /// Listens on the host's own loopback, for the ports of this machine that it may reach.
    pub fn serve_host_ports(&self, host: &Arc<Host>, ports: &[HostPort]) -> io::Result<()> {
        let mut names = lock(&self.names);
        for HostPort { port, name } in ports {
            let at = |address: IpAddr| Place {
                address: (address, *port).into(),
                to: Some(UrlHost::Name(name.clone())),
            };
            names.listen(&self.server, host, at(Ipv4Addr::LOCALHOST.into()))?;
            // A kernel may have no IPv6.
            _ = names.listen(&self.server, host, at(Ipv6Addr::LOCALHOST.into()));
        }
        Ok(())
    }

    /// Listens on the sinkhole, and on the addresses that rules allow, which a client reaches with no look-up.
    pub fn serve_fixed_addresses(&self, host: &Arc<Host>) -> Result<(), StartError> {
        let (policy, mut names) = (&self.server.pipeline.judge.policy, lock(&self.names));
        for port in [80, 443] {
            names.listen(&self.server, host, Place { address: (SINKHOLE, port).into(), to: None })?;
        }
        let outside = policy
            .addresses(&host.name)
            .map_err(|rule| StartError::BlockTooWide(rule.line.unwrap_or_default()))?;
        for address in outside.into_iter().chain(policy.direct().map(|(_, address)| address.into())) {
            let to = UrlHost::Address(address);
            for port in policy.ports(&host.name, &to) {
                names.listen(
                    &self.server,
                    host,
                    Place { address: (address, port).into(), to: Some(to.clone()) },
                )?;
            }
        }
        Ok(())
    }
}
