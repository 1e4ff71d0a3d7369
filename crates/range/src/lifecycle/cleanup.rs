//! What is done outside when a run is over: credentials revoked after a stop, then clean-up and residue.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use contract::CleanupHook;
use evidence::{Content, Event, HookKind, Log, StopReason};
use serde::{Deserialize, Serialize};

use crate::run::context::Run;
use crate::run::hooks::{HookEnvironment, HookResult};

/// In the live run's folder, until the commands have run.
const FILE: &str = "cleanup.json";

/// The commands, in a form that a later process can run too, if the supervisor dies.
#[derive(Serialize, Deserialize)]
pub(crate) struct Cleanup {
    pub setting: HookEnvironment,
    /// Each with its credential's place in the contract.
    revocations: Vec<(usize, CleanupHook)>,
    chores: Vec<(HookKind, CleanupHook)>,
}

impl Cleanup {
    /// A closed run has used no credential but the model's, and a replay has touched nothing outside.
    pub fn of(run: &Run<'_>) -> Self {
        let contract = run.contract;
        let mut setting = HookEnvironment::new(contract, &run.spec.id);
        run.claim.bundle().clone_into(&mut setting.bundle);
        if run.spec.mode.recording().is_some() {
            return Self { setting, revocations: Vec::new(), chores: Vec::new() };
        }
        let mut revocations = Vec::new();
        for (at, credential) in contract.credentials.iter().enumerate() {
            let was_used = contract.stage.is_live() || credential.is_the_models;
            if let Some(command) = credential.revoke.clone().filter(|_| was_used) {
                revocations.push((
                    at,
                    CleanupHook { name: credential.name.clone(), command, why: None, until: None },
                ));
            }
        }
        let cleanup = contract.cleanup.iter().map(|hook| (HookKind::Cleanup, hook.clone()));
        let residue = contract.residue.iter().map(|hook| (HookKind::Residue, hook.clone()));
        Self { setting, revocations, chores: cleanup.chain(residue).collect() }
    }

    /// Writes the commands into the live run's folder, and gives the file.
    pub fn save(&self, live: &Path) -> io::Result<PathBuf> {
        let file = live.join(FILE);
        fs::write(&file, serde_json::to_vec(self)?).map(|()| file)
    }

    /// If the run was stopped, runs each revoke command, once. It gets its secret on standard input.
    pub fn revoke(&mut self, run: &Run<'_>) {
        if run.switch.reason().is_none_or(|reason| reason == StopReason::StartFailed) {
            return;
        }
        for (at, hook) in std::mem::take(&mut self.revocations) {
            let secret = run.vault.to_revoke(at).map(|secret| secret + "\n").unwrap_or_default();
            self.perform(run, HookKind::Revoke, &hook, &secret);
        }
    }

    pub fn finish(mut self, run: &Run<'_>) {
        self.revoke(run);
        for (kind, hook) in &self.chores {
            self.perform(run, *kind, hook, "");
        }
        _ = fs::remove_file(run.claim.folder().join(FILE));
    }

    fn perform(&self, run: &Run<'_>, kind: HookKind, hook: &CleanupHook, input: &str) {
        let mut done = self.setting.run(&hook.command, input.as_bytes());
        for output in [&mut done.stdout, &mut done.stderr] {
            run.vault.mask(output);
            crate::secrets::leaks::star_secrets(output);
        }
        run.tell(outcome(kind, hook, &done));
        let output = [&done.stdout, &done.stderr].map(|output| run.log.keep(output));
        run.log.append(event(kind, hook, done.error, output));
    }

    /// Runs the commands that a dead supervisor left in its folder, but for those in `already`. The secrets
    /// died with it, so the commands get none, and their output cannot be masked and is not recorded.
    /// Gives how each one went.
    pub fn finish_for_the_dead(
        live: &Path,
        log: Option<&Log>,
        revokes: bool,
        already: &[(HookKind, String)],
    ) -> io::Result<Vec<String>> {
        let Self { setting, revocations, chores } = match fs::read(live.join(FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            bytes => serde_json::from_slice(&bytes?)?,
        };
        let revocations =
            revocations.into_iter().filter(|_| revokes).map(|(_, hook)| (HookKind::Revoke, hook));
        let mut outcomes = Vec::new();
        for (kind, hook) in revocations.chain(chores) {
            if already.contains(&(kind, hook.name.clone())) {
                continue;
            }
            let done = setting.run(&hook.command, b"");
            outcomes.push(outcome(kind, &hook, &done));
            if let Some(log) = log {
                let [stdout, stderr] =
                    [&done.stdout, &done.stderr].map(|output| Content::withheld(output.len() as u64));
                log.append(event(kind, &hook, done.error, [stdout, stderr]));
            }
        }
        fs::remove_file(live.join(FILE))?;
        Ok(outcomes)
    }
}

fn outcome(kind: HookKind, hook: &CleanupHook, done: &HookResult) -> String {
    format!("{kind} {}: {}", hook.name, done.error.as_deref().unwrap_or("done"))
}

fn event(kind: HookKind, hook: &CleanupHook, error: Option<String>, [stdout, stderr]: [Content; 2]) -> Event {
    let (name, command) = (hook.name.clone(), hook.command.argv.clone());
    Event::RunHook {
        kind,
        name,
        command,
        error,
        stdout,
        stderr,
        why: hook.why.clone(),
        until: hook.until.clone(),
    }
}
