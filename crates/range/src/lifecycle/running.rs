//! The third phase: commands have started, so whatever happens now ends in a seal.

use std::sync::atomic::Ordering;

use contract::AGENT;
use edits::Work;
use evidence::{Bundle, Content, StopReason};
use sandbox::Exit;

use super::agent::{Agent, Outputs, terminal_for};
use super::built::{Built, Range};
use super::stopped::Stopped;
use crate::host::hosts::{self, Hosts};
use crate::host::launch::record_exit;
use crate::host::services::Services;
use crate::monitor::alerts::Alerts;
use crate::monitor::watch::{Watch, Watcher};
use crate::notice::Notice;
use crate::operator::notifications::Notifications;
use crate::operator::orders::Operator;
use crate::refusal::Refusal;
use crate::run::context::Run;
use crate::verify::conduct;
use crate::verify::verifiers::Verification;
use crate::workspace::changes::{Changes, Recording};
use crate::workspace::{resume, twin_files};

pub(super) struct Running {
    range: Range,
    services: Services,
    /// An error if the agent could not start though a service had, and `None` if the run was stopped first.
    agent: Option<Result<Agent, Refusal>>,
    watch: Watch,
    alerts: Alerts,
    notifications: Notifications,
    operator: Operator,
}

impl Running {
    /// Starts the services, and then the agent. An error means that no command has started.
    pub fn start(
        run: &Run<'_>,
        Built { range, watcher }: Built,
        operator: Operator,
    ) -> Result<Self, Refusal> {
        let (hosts, wiring) = (&range.hosts, &range.hosts.wiring);
        let notifications = Notifications::start(run, &range.cleanup.setting, &wiring.display)?;
        let alerts = Alerts::start(run, &wiring.display)?;
        let watch = watcher.start()?;
        let terminal = terminal_for(run).is_some();
        _ = run.spec.notices.send(Notice::Started { id: run.spec.id.clone(), terminal });
        let mut services = Services::default();
        let started = services.start(run, &hosts.services, wiring).and_then(|()| match run.switch.reason() {
            Some(_) => Ok(None),
            None => Agent::start(run, hosts, &operator).map(Some),
        });
        let agent = match started {
            Err(_) if run.switch.reason().is_some() => None,
            Err(cause) if !run.has_launched.load(Ordering::SeqCst) => return Err(cause),
            started => started.transpose(),
        };
        Ok(Self { range, services, agent, watch, alerts, notifications, operator })
    }

    /// Waits for the agent, verifies its work, kills the range and completes the record.
    pub fn wait(self, run: &Run<'_>) -> Stopped {
        let Self { mut range, services, agent, watch, alerts, notifications, operator } = self;
        let (mut outputs, mut changes, mut refusal) = (None, None, None);
        match agent {
            Some(Ok(agent)) => {
                let (own, recorded) = see_through(run, agent, watch, &mut range, &operator);
                (outputs, changes) = (Some(own), recorded);
            }
            Some(Err(cause)) => {
                run.switch.pull(StopReason::StartFailed, &cause.message);
                refusal = Some(cause);
            }
            None => {}
        }
        let Range { hosts, mut gateway, pcap, programs, work, spare, cleanup, .. } = range;
        run.switch.agent_has_ended();
        operator.widening.close();
        operator.snapshots.close();
        let are_all_dead = hosts::end(run.log, hosts.services.iter().chain([&hosts.agent]));
        let spare = spare.filter(|_| are_all_dead);
        let changes = changes.unwrap_or_else(|| record_changes(run, &work));
        twin_files::record_memory(run, &hosts, &work);
        let service_failure = services.finish(run);
        if outputs.is_none() {
            refusal = refusal.or(service_failure).map(|refusal| run.switch.explain(refusal));
        }
        gateway.settle(0..hosts.services.len() + 1);
        gateway.close();
        hosts.wiring.record_lost_lookups(run.log);
        pcap.finish();
        programs.finish();
        alerts.finish();
        conduct::score(run);
        run.switch.disconnect_network();
        run.switch.record(run.log);
        hosts.hub.kill();
        cleanup.finish(run);
        notifications.finish();
        let agents_folder = hosts.agent.plan.spec.folder;
        Stopped { hub: hosts.hub, gateway, agents_folder, outputs, refusal, work, spare, changes }
    }
}

/// From the agent's start to the last verifier's result.
fn see_through(
    run: &Run<'_>,
    agent: Agent,
    watch: Watch,
    Range { hosts, gateway, work, recorded, cleanup, .. }: &mut Range,
    operator: &Operator,
) -> (Outputs, Option<Changes>) {
    let (exit, mut outputs) = operator.syncs.serve_during(run, hosts, work, || agent.wait(run, hosts));
    tracing::debug!(?exit, "the agent's command has ended");
    // A last look while its children are still there, for a limit passed since the last sample.
    let mut watcher = watch.end();
    if let Some(watcher) = &mut watcher {
        watcher.check_processes(1);
    }
    run.switch.agent_has_ended();
    operator.widening.close();
    // Nothing may write in the workspace while its changes are read.
    let sharers = hosts.services.iter().filter(|service| service.plan.spec.workspace_of.is_some());
    let is_dead = hosts::end(run.log, sharers.chain([&hosts.agent]));
    if is_dead {
        run.switch.agent_is_dead();
        operator.execs.close();
    }
    if let Some(watcher) = &mut watcher {
        watcher.check_files(true);
    }
    run.switch.record(run.log);
    gateway.settle(0..1);
    record_exit(run.log, AGENT, exit);
    let answer = outputs.finish(run.log);
    cleanup.revoke(run);
    if !is_dead {
        return (outputs, None);
    }
    if let Some(name) = &run.spec.save_as {
        save(run, operator, name, exit);
    }
    operator.snapshots.close();
    let changes = record_changes(run, work);
    recorded.finish(run, hosts);
    verify(run, hosts, work, &answer, watcher);
    (outputs, Some(changes))
}

fn save(run: &Run<'_>, operator: &Operator, name: &str, exit: Exit) {
    let saved = match (exit, run.switch.reason()) {
        (Exit::Status(0), None) => run.busy("saving the snapshot", || operator.snapshots.save(name)),
        _ => Err("the agent did not end with status 0".to_owned()),
    };
    if let Err(why) = saved {
        run.tell(format!("the snapshot `{name}` was not saved: {why}"));
    }
}

fn record_changes(run: &Run<'_>, work: &Work) -> Changes {
    let recording = Recording { log: run.log, evidence_limit: run.limits.evidence };
    let mut changes = run.busy("recording the changes", || {
        let bundle = Bundle::at(run.claim.bundle().to_owned());
        Changes::of(work, run.claim.folder(), &bundle, &resume::wanted(run), Some(&recording))
    });
    if changes.passed_the_limit {
        run.switch.pull_for_evidence(run.limits.evidence);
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
        if let Some(mut watcher) = watch.end() {
            watcher.check_processes(0);
        }
    }
}
