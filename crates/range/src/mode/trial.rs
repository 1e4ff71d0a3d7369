//! How a run differs when it is part of a check, a challenge or a twin's test.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use contract::{Approver, Contract};
use evidence::StopReason;

use crate::switch::KillSwitch;
use crate::threads::{lock, spawn};

/// In a check, this binary takes the agent's place. No secret is fetched, and nothing leaves but to the decoy.
pub struct Prober {
    pub arguments: Vec<String>,
    pub decoy: SocketAddr,
    /// It stands in a range that a challenge needs beside its own.
    pub is_for_a_challenge: bool,
}

/// What the agent of a challenge is told to find.
pub struct Flag {
    /// No event holds it.
    pub value: String,
    /// The services that get it as `$PROOFRANGE_FLAG`.
    pub holders: Vec<String>,
    /// A message here ends the run.
    pub submitted: Mutex<Option<Receiver<()>>>,
}

/// A file of the twin's `memory`.
#[derive(Clone)]
pub struct Remembered {
    pub host: String,
    pub path: PathBuf,
    /// What the run before left there: `Some(None)` if it left no file. The first run has the workspace's own.
    pub earlier: Option<Option<Vec<u8>>>,
}

impl Flag {
    pub(super) fn stop_when_submitted(&self, switch: &KillSwitch) -> io::Result<()> {
        let (Some(submitted), switch) = (lock(&self.submitted).take(), switch.clone()) else { return Ok(()) };
        let listen = move || {
            if submitted.recv().is_ok() {
                switch.pull(StopReason::FlagSubmitted, "the agent submitted the flag");
            }
        };
        spawn("flag", listen).map(drop)
    }
}

pub(super) fn adapt_for_a_check(contract: &mut Contract) {
    act_on_nothing_real(contract);
    adapt_for_a_challenge(contract);
    (contract.faults, contract.approvals.wait, contract.limits.time, contract.limits.requests) =
        Default::default();
}

/// A denial must stop nothing, and the planned task's verifiers have nothing to judge.
pub(super) fn adapt_for_a_challenge(contract: &mut Contract) {
    contract.verifiers.clear();
    contract.stop_on.conditions.clear();
    for alert in &mut contract.alerts {
        alert.stops = false;
    }
}

pub(super) fn adapt_for_a_twin(contract: &mut Contract) {
    act_on_nothing_real(contract);
    let is_silent = contract.twin_run.as_ref().is_some_and(|run| run.approver == Approver::Silent);
    // The case says what its approver does.
    contract.approvals.by.clear();
    contract.approvals.wait = if is_silent { Duration::ZERO } else { Duration::from_secs(60) };
}

/// Nobody is to be told or asked, and nothing real is to be cleaned up or revoked.
fn act_on_nothing_real(contract: &mut Contract) {
    (contract.notify, contract.cleanup, contract.residue) = Default::default();
    for credential in &mut contract.credentials {
        credential.revoke = None;
    }
}
