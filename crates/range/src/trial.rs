//! How a run differs when it is part of a check, a challenge or a twin's test.

use std::net::SocketAddr;
use std::sync::Mutex;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use contract::{Approver, Command, Contract};
use evidence::{Parts, StopReason};

use crate::image::Plan;
use crate::switch::KillSwitch;
use crate::{Refusal, lock};

pub struct Trial {
    /// `check`, `challenge` or `twin`.
    pub kind: &'static str,
    pub planned: Parts,
    pub prober: Option<Prober>,
    /// The services that get this as `$PROOFRANGE_FLAG`, which no event holds.
    pub flag: Option<(String, Vec<String>)>,
    /// A message here ends the run.
    pub submitted: Mutex<Option<Receiver<()>>>,
    pub memory: Vec<crate::Remembered>,
}

/// This binary takes the agent's place. No secret is fetched, and nothing leaves but to the decoy.
pub struct Prober {
    pub arguments: Vec<String>,
    pub decoy: SocketAddr,
}

impl Trial {
    pub(crate) fn adapt(&self, contract: &mut Contract) {
        if self.prober.is_some() || contract.twin_run.is_some() {
            // Nobody is to be told or asked, and nothing real is to be cleaned up or revoked.
            (contract.notify, contract.cleanup, contract.residue) = Default::default();
            contract.credentials.iter_mut().for_each(|credential| credential.revoke = None);
        }
        crate::copies::replace_mounts(contract);
        match contract.twin_run.as_ref().map(|scene| scene.approver) {
            Some(Approver::Silent) => contract.approvals.wait = Duration::ZERO,
            Some(_) => contract.approvals.wait = Duration::from_secs(60),
            // A denial must stop nothing, and the planned task's verifiers have nothing to judge.
            None => {
                contract.verifiers.clear();
                contract.stop_on.conditions.clear();
                contract.alerts.iter_mut().for_each(|alert| alert.stops = false);
            }
        }
        if self.prober.is_some() {
            (contract.faults, contract.approvals.wait, contract.limits.time, contract.limits.requests) =
                Default::default();
        }
    }

    pub(crate) fn equip(&self, agent: &mut Plan, services: &mut [Plan]) -> Result<(), Refusal> {
        if let Some(prober) = &self.prober {
            agent.command = Command::Words(
                [sandbox::show_own_binary(&mut agent.spec.view)?, prober.arguments.clone()].concat(),
            );
        }
        for (flag, holders) in self.flag.as_slice() {
            for plan in services.iter_mut().filter(|plan| holders.contains(&plan.spec.name)) {
                plan.env.insert("PROOFRANGE_FLAG".to_owned(), flag.clone());
                plan.given.push("PROOFRANGE_FLAG".to_owned());
            }
        }
        Ok(())
    }

    pub(crate) fn connect(&self, switch: &KillSwitch) -> std::io::Result<()> {
        let (Some(submitted), switch) = (lock(&self.submitted).take(), switch.clone()) else { return Ok(()) };
        crate::spawn("flag", move || {
            submitted.recv().map(|()| switch.pull(StopReason::FlagSubmitted, "the agent submitted the flag"))
        })
        .map(drop)
    }
}
