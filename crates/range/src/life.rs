//! The order of a run, from an empty range to a complete record.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use contract::AGENT;
use edits::Work;
use evidence::{Content, Event, StopReason};
use gateway::Gateway;
use sandbox::{Hub, Launcher};

use crate::agent::{Agent, Outputs, record_exit};
use crate::alerts::Alerts;
use crate::build::{Built, Hosts, Range, build};
use crate::changes::{Changes, Recording};
use crate::cleanup::Cleanup;
use crate::notice::Notice;
use crate::notifications::Notifications;
use crate::services::Services;
use crate::verifiers::Verification;
use crate::watch::{Watch, Watcher};
use crate::{Refusal, Run, terminal, watch};

/// How long killed processes may take to go.
pub(crate) const DYING: Duration = Duration::from_secs(30);

/// The record is complete, and the range has been killed.
pub(crate) struct Ended {
    hub: Arc<Hub>,
    gateway: Gateway,
    outputs: Option<Outputs>,
    refusal: Option<Refusal>,
    work: Work,
    changes: Changes,
}

impl Ended {
    /// Puts the agent's changes away, and does the waiting that the seal need not wait for. If anything is
    /// not safe yet, the run stays unfinished, and the next command tries again.
    pub fn finish(self, run: &Run<'_>, is_sealed: bool) -> Option<Refusal> {
        self.hub.end();
        drop(self.gateway);
        let kept =
            self.changes.put_away(self.work, is_sealed.then_some(run.log), run.claim.folder(), run.home);
        match kept.and_then(|told| if is_sealed { run.claim.finish().map(|()| told) } else { Ok(told) }) {
            Ok(told) => told.into_iter().for_each(|text| run.tell(text)),
            Err(error) => {
                run.tell(format!("the agent's changes stay in {}: {error}", run.claim.folder().display()))
            }
        }
        if let Some(outputs) = self.outputs {
            outputs.deliver(run);
        }
        self.refusal
    }
}

/// An error means that nothing ran.
pub(crate) fn live(
    run: &Run<'_>,
    launcher: Launcher,
    child: gateway::Child,
    mut cleanup: Cleanup,
) -> Result<Ended, Refusal> {
    let Range { hosts, mut gateway, wiring, pcap, execs, watcher, work } = build(run, launcher, child)?;
    let notifications = Notifications::start(run, &cleanup.setting, &wiring.display)?;
    let alerts = Alerts::start(run, &wiring.display)?;
    let watch = watcher.start()?;
    let mut services = Services::default();
    _ = run
        .options
        .notices
        .send(Notice::Started { id: run.options.id.clone(), terminal: terminal::wanted(run).is_some() });
    let started = services.start(run, &hosts.services, &wiring).and_then(|()| match run.switch.reason() {
        Some(_) => Ok(None),
        None => Agent::start(run, &hosts, &wiring.display).map(Some),
    });
    let (mut outputs, mut changes, mut refusal) = (None, None, None);
    match started {
        Ok(Some(agent)) => {
            let (own, recorded) = see_through(run, agent, watch, &hosts, &gateway, &work, &mut cleanup);
            (outputs, changes) = (Some(own), recorded);
        }
        Ok(None) => {}
        Err(_) if run.switch.reason().is_some() => {}
        Err(cause) if !run.has_launched.load(Ordering::SeqCst) => return Err(cause),
        Err(cause) => {
            run.switch.pull(StopReason::StartFailed, &cause.message);
            refusal = Some(cause);
        }
    }
    run.switch.agent_has_ended();
    end_hosts(run, hosts.services.iter().chain([&hosts.agent]));
    let changes = changes.unwrap_or_else(|| record_changes(run, &work));
    crate::twin::record_memory(run, &hosts, &work);
    let service_failure = services.finish(run);
    if outputs.is_none() {
        refusal = refusal.or(service_failure).map(|refusal| run.switch.explain(refusal));
    }
    gateway.settle(0..hosts.services.len() + 1);
    gateway.close();
    wiring.record_lost_lookups(run.log);
    pcap.finish();
    execs.finish();
    alerts.finish();
    run.switch.disconnect_network();
    run.switch.record(run.log);
    hosts.hub.kill();
    cleanup.finish(run);
    notifications.finish();
    Ok(Ended { hub: hosts.hub, gateway, outputs, refusal, work, changes })
}

/// From the agent's start to the last verifier's result.
fn see_through(
    run: &Run<'_>,
    agent: Agent,
    watch: Watch,
    hosts: &Hosts,
    gateway: &Gateway,
    work: &Work,
    cleanup: &mut Cleanup,
) -> (Outputs, Option<Changes>) {
    let (exit, mut outputs) = agent.wait(run, &hosts.agent);
    // A last look while its children are still there, for a limit passed since the last sample.
    let mut watcher = watch.end();
    watcher.iter().for_each(|watcher| watcher.check_processes(1));
    run.switch.agent_has_ended();
    let is_dead = end_hosts(run, [&hosts.agent]);
    if is_dead {
        run.switch.agent_is_dead();
        run.visits.close();
    }
    watcher.iter_mut().for_each(|watcher| watcher.check_files(true));
    run.switch.record(run.log);
    gateway.settle(0..1);
    record_exit(run.log, AGENT, exit);
    let answer = outputs.finish(run.log);
    cleanup.revoke(run);
    if !is_dead {
        return (outputs, None);
    }
    let changes = record_changes(run, work);
    verify(run, hosts, work, &answer, watcher);
    (outputs, Some(changes))
}

fn record_changes(run: &Run<'_>, work: &Work) -> Changes {
    let recording = Recording { log: run.log, evidence_limit: run.limits.evidence };
    let mut changes = Changes::of(work, run.claim.folder(), &crate::resume::wanted(run), Some(&recording));
    if changes.passed_the_limit {
        watch::evidence_is_full(run.switch, run.limits.evidence);
    }
    for trouble in changes.troubles.drain(..) {
        run.tell(trouble);
    }
    changes
}

/// A verifier runs what the agent wrote, so none runs unwatched. With no results, the verdict is unknown.
fn verify(run: &Run<'_>, hosts: &Hosts, work: &Work, answer: &Content, watcher: Option<Watcher>) {
    if run.contract.verifiers.is_empty() {
        return;
    }
    if let Err(error) = work.flatten() {
        return run.tell(format!("the workspace cannot be made ready for the verifiers: {error}"));
    }
    if let Some(Ok(watch)) = watcher.map(|watcher| watcher.for_verifiers().start()) {
        let workspace = work.host().join("workspace");
        Verification { run, hosts, workspace: &workspace, manifest: work.manifest(), answer }.run_all();
        watch.end().iter().for_each(|watcher| watcher.check_processes(0));
    }
}

/// True once none of their processes is left.
fn end_hosts<'a>(run: &Run<'_>, hosts: impl IntoIterator<Item = &'a Built> + Clone) -> bool {
    hosts.clone().into_iter().for_each(|built| built.host.kill());
    let survivor = hosts.into_iter().find(|built| !built.host.ended_within(DYING));
    if let Some(built) = survivor {
        run.log.append(Event::RunGap {
            detail: format!("a process of `{}` did not end when killed", built.plan.spec.name),
        });
    }
    survivor.is_none()
}
