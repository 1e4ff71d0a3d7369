//! The kill switch: the one path by which `stop`, signals, limits and faults end a run.
//!
//! It acts in the caller's thread and waits for nothing, so it works when the rest is stuck.

use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use control::Stopping;
use evidence::{Event, Log, StopReason};
use sandbox::{Cgroup, Host};

use crate::published::Ports;
use crate::refusal::Refusal;
use crate::threads::lock;

/// One Ctrl-C can arrive twice, from the terminal and from a parent that passes it on.
const SAME_PULL: Duration = Duration::from_millis(500);

/// How long killed processes may take to go.
pub(crate) const KILL_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(crate) struct KillSwitch(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    first: Option<Stop>,
    recorded: bool,
    network: Option<gateway::Switch>,
    ports: Ports,
    hosts: Vec<(Weak<Host>, Fate)>,
    cgroup: Option<Arc<Cgroup>>,
    memory_limit: u64,
    /// Reasons that are recorded as others.
    renamed: Vec<(StopReason, StopReason)>,
    agent_ended: bool,
    /// When the agent's last process had gone.
    dead: Option<Instant>,
    /// The operator wants no verifiers either.
    abandoned: bool,
}

struct Stop {
    reason: StopReason,
    detail: String,
    at: Instant,
}

/// What a stop does to a host.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    Killed,
    /// A verifier must look inside it, so it lives on, cut off, until that is done.
    Spared,
    /// It is a verifier's own, made after any stop so far.
    Verifying,
}

impl KillSwitch {
    pub fn new(memory_limit: u64, renamed: Vec<(StopReason, StopReason)>) -> Self {
        Self(Arc::new(Mutex::new(State { memory_limit, renamed, ..State::default() })))
    }

    pub fn connect_network(&self, network: gateway::Switch) {
        let mut state = lock(&self.0);
        if state.first.is_some() {
            network.cut();
        }
        state.network = Some(network);
    }

    /// The run's published ports, which a stop cuts with the rest of its network.
    pub fn ports(&self) -> Ports {
        lock(&self.0).ports.clone()
    }

    pub fn gateway(&self) -> Option<gateway::Switch> {
        lock(&self.0).network.clone()
    }

    /// Lets go of the gateway, which holds this switch in turn.
    pub fn disconnect_network(&self) {
        lock(&self.0).network = None;
    }

    pub fn connect_cgroup(&self, cgroup: Option<Arc<Cgroup>>) {
        lock(&self.0).cgroup = cgroup;
    }

    /// A host that comes too late is killed at once.
    pub fn connect_host(&self, host: &Arc<Host>, fate: Fate) {
        let mut state = lock(&self.0);
        if state.abandoned || (state.first.is_some() && fate == Fate::Killed) {
            host.kill();
        }
        state.hosts.push((Arc::downgrade(host), fate));
    }

    /// Cuts the network, then kills. The first reason given is the run's.
    pub fn pull(&self, reason: StopReason, detail: &str) {
        lock(&self.0).pull(reason, detail);
    }

    /// For the operator, whose second stop, or one after the agent's end, spares no verifier.
    pub fn pull_by_hand(&self, reason: StopReason, detail: &str) -> Stopping {
        let mut state = lock(&self.0);
        state.abandoned |=
            state.first.as_ref().map_or(state.agent_ended, |first| first.at.elapsed() > SAME_PULL);
        if state.abandoned || state.first.is_none() {
            state.pull(reason, detail);
        }
        Stopping { everything: state.abandoned }
    }

    pub fn pull_for_memory(&self) {
        let mut state = lock(&self.0);
        let detail = state.memory_detail();
        state.pull(StopReason::MemoryLimit, &detail);
    }

    pub fn pull_for_time(&self, limit: Duration) {
        let detail = format!("the agent passed its time limit of {}", contract::show_duration(limit));
        self.pull(StopReason::TimeLimit, &detail);
    }

    pub fn pull_for_evidence(&self, limit: u64) {
        let detail = format!("the evidence passed its limit of {}", contract::show_size(limit));
        self.pull(StopReason::EvidenceLimit, &detail);
    }

    pub fn live_hosts(&self) -> Vec<Arc<Host>> {
        lock(&self.0).hosts.iter().filter_map(|(host, _)| host.upgrade()).collect()
    }

    pub fn agent_has_ended(&self) {
        lock(&self.0).agent_ended = true;
    }

    pub fn agent_is_dead(&self) {
        lock(&self.0).dead = Some(Instant::now());
    }

    /// Whether the agent's part of the run is over, so that a service's end is no fault.
    pub fn is_winding_up(&self) -> bool {
        let state = lock(&self.0);
        state.agent_ended || state.first.is_some()
    }

    pub fn is_abandoned(&self) -> bool {
        lock(&self.0).abandoned
    }

    pub fn reason(&self) -> Option<StopReason> {
        lock(&self.0).first.as_ref().map(|first| first.reason)
    }

    /// Writes the stop, if there was one and it is not yet written. [`Self::pull`] cannot, since the
    /// log itself pulls the switch when it fails.
    pub fn record(&self, log: &Log) {
        let mut state = lock(&self.0);
        let stop = state.first.as_ref().filter(|_| !state.recorded);
        let event = stop.map(|stop| Event::RunStop {
            stop_reason: stop.reason,
            detail: stop.detail.clone(),
            took_ms: Some(
                state.dead.unwrap_or_else(Instant::now).saturating_duration_since(stop.at).as_micros() as f64
                    / 1000.0,
            ),
        });
        state.recorded |= event.is_some();
        drop(state);
        event.and_then(|event| log.append(event));
    }

    /// Names the memory limit as the cause, if that is what the range failed of.
    pub fn explain(&self, refusal: Refusal) -> Refusal {
        let state = lock(&self.0);
        match state.ran_out_of_memory() {
            true => Refusal::new(format!("{} before the agent could start", state.memory_detail()))
                .help("raise `limits.memory`"),
            false => refusal,
        }
    }
}

impl State {
    fn pull(&mut self, reason: StopReason, detail: &str) {
        if let Some(network) = &self.network {
            network.cut();
        }
        self.ports.cut();
        let doomed = self.hosts.iter().filter(|(_, fate)| self.abandoned || *fate != Fate::Spared);
        for host in doomed.filter_map(|(host, _)| host.upgrade()) {
            host.kill();
        }
        if self.first.is_none() {
            let is_symptom = matches!(
                reason,
                StopReason::ServiceFailed | StopReason::Infrastructure | StopReason::StartFailed
            );
            let (reason, detail) = match is_symptom && self.ran_out_of_memory() {
                true => (StopReason::MemoryLimit, self.memory_detail()),
                false => (reason, detail.to_owned()),
            };
            let (reason, detail) = match self.renamed.iter().find(|(own, _)| *own == reason) {
                Some((_, StopReason::BatchLimit)) => {
                    (StopReason::BatchLimit, format!("{detail}, which was its share of the batch's"))
                }
                found => (found.map_or(reason, |(_, other)| *other), detail),
            };
            tracing::debug!(?reason, detail, "the run is stopped");
            self.first = Some(Stop { reason, detail, at: Instant::now() });
        }
    }

    fn ran_out_of_memory(&self) -> bool {
        self.cgroup.as_ref().is_some_and(|cgroup| cgroup.kills() > 0)
    }

    fn memory_detail(&self) -> String {
        format!("the range passed its memory limit of {}", contract::show_size(self.memory_limit))
    }
}
