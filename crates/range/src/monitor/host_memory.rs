//! Holds a host to its own `mem_limit`. It loses a process, and the range goes on.

use std::sync::{Arc, Weak};

use contract::Contract;
use evidence::{Event, Log};
use sandbox::{Cgroup, Host, Meter, SetupError};

use crate::host::launch::BuiltHost;

pub(crate) struct HostMemory {
    name: String,
    host: Weak<Host>,
    limit: u64,
    /// How many of the kernel's kills are on record.
    recorded: u64,
}

/// Each host's own limit. One with a kernel of its own is given just that much memory, and so is not among them.
pub(crate) fn limits(contract: &Contract) -> Vec<(String, u64)> {
    let hosts = contract.hosts().zip(&contract.stations);
    let plain = hosts.filter(|(host, _)| host.isolation == contract::Isolation::Namespaces);
    plain
        .filter_map(|(_, station)| {
            Some((station.name.to_string(), contract.container(station.name.as_str())?.memory?))
        })
        .collect()
}

impl HostMemory {
    /// Call it before any host's first command.
    pub fn of_all(
        contract: &Contract,
        hosts: &[&BuiltHost],
        cgroup: Option<&Cgroup>,
    ) -> Result<Vec<Self>, SetupError> {
        let mut all = Vec::new();
        for (name, limit) in limits(contract) {
            let Some(built) = hosts.iter().find(|built| built.plan.spec.name == name) else { continue };
            cgroup.and_then(|whole| whole.of_host(&name)).map_or(Ok(()), |own| own.admit(&built.host))?;
            all.push(Self { name, host: Arc::downgrade(&built.host), limit, recorded: 0 });
        }
        Ok(all)
    }

    /// With no cgroup, this is also what ends the process.
    pub fn check(&mut self, meter: &Meter, cgroup: Option<&Cgroup>, log: &Log) -> Result<(), SetupError> {
        let kills = match (cgroup.and_then(|whole| whole.of_host(&self.name)), self.host.upgrade()) {
            (Some(own), _) => own.kills(),
            (None, Some(host)) => self.recorded + u64::from(meter.trim(&host, self.limit)?),
            (None, None) => self.recorded,
        };
        if kills > self.recorded {
            log.append(Event::HostOutOfMemory {
                host: self.name.clone(),
                limit: self.limit,
                killed: kills - self.recorded,
            });
            self.recorded = kills;
        }
        Ok(())
    }
}
