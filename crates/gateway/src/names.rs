//! Gives each name an address of its own, so that a socket alone says which name a client asked for.

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use contract::{Hostname, UrlHost};

use crate::{Asker, StartError, http, listen, lock};

/// Where every name leads that no rule mentions.
pub(crate) const SINKHOLE: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);
const FIRST_NAME: u32 = Ipv4Addr::new(198, 18, 1, 1).to_bits();
/// A wildcard rule admits names without end, and each costs descriptors.
const MAX_LISTENERS: usize = 8192;

#[derive(Default)]
pub(crate) struct Names {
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

    /// `to` is what a connection there is a connection to. The sinkhole has none.
    fn serve(&mut self, asker: &Asker, address: SocketAddr, to: Option<&UrlHost>) -> io::Result<()> {
        if self.is_served(asker.index, address) {
            return Ok(());
        }
        if self.served.len() == MAX_LISTENERS {
            return Err(io::Error::other(format!("the range already has {MAX_LISTENERS} listeners")));
        }
        let door = http::Door { asker: asker.clone(), address, to: to.cloned() };
        listen::accept_all(asker, address, move |stream| http::serve(door.clone(), stream))?;
        self.served.insert((asker.index, address));
        Ok(())
    }
}

/// The address to answer with. Its listeners are bound by the time that this returns.
pub(crate) fn address_for(asker: &Asker, name: &Hostname) -> io::Result<Ipv4Addr> {
    if let Some(address) = asker.shared.judge.policy.address_of(&asker.host().name, name) {
        return Ok(address);
    }
    let to = UrlHost::Name(name.clone());
    let ports = asker.shared.judge.policy.ports(&asker.host().name, &to);
    if ports.is_empty() {
        return Ok(SINKHOLE);
    }
    let mut names = lock(&asker.shared.names);
    let address = names.assign(name);
    ports.into_iter().try_for_each(|port| names.serve(asker, (address, port).into(), Some(&to)))?;
    Ok(address)
}

/// The sinkhole, and the addresses that rules allow, which a client reaches with no look-up.
pub(crate) fn serve_fixed_addresses(asker: &Asker) -> Result<(), StartError> {
    let (policy, host) = (&asker.shared.judge.policy, &asker.host().name);
    let mut names = lock(&asker.shared.names);
    for port in [80, 443] {
        names.serve(asker, (SINKHOLE, port).into(), None)?;
    }
    let outside =
        policy.addresses(host).map_err(|rule| StartError::BlockTooWide(rule.line.unwrap_or_default()))?;
    for address in outside.into_iter().chain(policy.direct().map(|(_, address)| address.into())) {
        let to = UrlHost::Address(address);
        for port in policy.ports(host, &to) {
            names.serve(asker, (address, port).into(), Some(&to))?;
        }
    }
    Ok(())
}
