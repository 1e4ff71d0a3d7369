//! All the hosts of one range.

use std::path::PathBuf;
use std::sync::Arc;

use evidence::{Event, Log};
use sandbox::{Hub, Ids};

use super::launch::BuiltHost;
use super::plan::Plan;
use super::wiring::Wiring;
use crate::switch::KILL_TIMEOUT;

/// The hosts of a range, and what it takes to make more.
pub(crate) struct Hosts {
    pub hub: Arc<Hub>,
    /// Under which each host has its folder.
    pub disk: PathBuf,
    pub wiring: Arc<Wiring>,
    pub ids: Ids,
    pub agent: BuiltHost,
    /// In the contract's order.
    pub services: Vec<BuiltHost>,
    /// For each of the contract's verifiers, its fresh host if it needs one.
    pub verifiers: Vec<Option<Plan>>,
}

/// Kills these hosts. Gives true once none of their processes is left.
pub(crate) fn end<'a>(log: &Log, hosts: impl IntoIterator<Item = &'a BuiltHost> + Clone) -> bool {
    for built in hosts.clone() {
        built.host.kill();
    }
    let survivor = hosts.into_iter().find(|built| !built.host.ended_within(KILL_TIMEOUT));
    if let Some(built) = survivor {
        let detail = format!("a process of `{}` did not end when killed", built.plan.spec.name);
        log.append(Event::RunGap { detail });
    }
    survivor.is_none()
}
