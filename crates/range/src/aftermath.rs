//! What is done outside when a run is over: credentials revoked after a stop, then clean-up and residue.

use contract::{Chore, Contract, Errand};
use evidence::{Event, Log, StopReason};
use serde::{Deserialize, Serialize};

use crate::errands::{Done, Setting};
use crate::notice::{Notice, Screen};
use crate::{Options, Run};

/// The revoke commands, in a form that `stop` can use too, if it has had to kill the supervisor.
#[derive(Serialize, Deserialize)]
pub(crate) struct Revocations {
    pub setting: Setting,
    /// Each with its credential's place in the contract, and its name.
    due: Vec<(usize, String, Errand)>,
}

impl Revocations {
    /// A closed run or a replay has used no credential but the model's.
    pub fn of(contract: &Contract, options: &Options) -> Self {
        let used = contract
            .credentials
            .iter()
            .enumerate()
            .filter(|(_, one)| contract.stage.is_live() || one.is_the_models);
        let due = used
            .filter_map(|(at, credential)| Some((at, credential.name.clone(), credential.revoke.clone()?)));
        Self {
            setting: Setting::new(contract, &options.id),
            due: due.filter(|_| options.recording.is_none()).collect(),
        }
    }

    /// If the run was stopped, runs each command, once. It gets its secret on standard input.
    pub fn carry_out(&mut self, run: &Run<'_>) {
        if run.switch.reason().is_none_or(|reason| reason == StopReason::StartFailed) {
            return;
        }
        for (at, name, errand) in std::mem::take(&mut self.due) {
            let secret = run.vault.to_revoke(at).map(|secret| secret + "\n").unwrap_or_default();
            perform(
                run,
                &self.setting,
                evidence::Errand::Revoke,
                &Chore { name, errand, why: None, until: None },
                &secret,
            );
        }
    }

    /// The secrets died with the supervisor, so the commands get none, and their output cannot be masked.
    pub fn carry_out_blind(self, log: Option<&Log>) {
        for (_, name, errand) in self.due {
            let done = Done { error: self.setting.run(&errand, b"").error, ..Done::default() };
            let chore = Chore { name, errand, why: None, until: None };
            log.and_then(|log| log.append(event(log, evidence::Errand::Revoke, &chore, done)));
        }
    }
}

pub(crate) fn tidy(run: &Run<'_>, setting: &Setting) {
    let cleanup = run.contract.cleanup.iter().map(|chore| (evidence::Errand::Cleanup, chore));
    let residue = run.contract.residue.iter().map(|chore| (evidence::Errand::Residue, chore));
    for (kind, chore) in cleanup.chain(residue).filter(|_| run.options.recording.is_none()) {
        perform(run, setting, kind, chore, "");
    }
}

fn perform(run: &Run<'_>, setting: &Setting, kind: evidence::Errand, chore: &Chore, input: &str) {
    let mut done = setting.run(&chore.errand, input.as_bytes());
    run.vault.mask(&mut done.stdout);
    run.vault.mask(&mut done.stderr);
    let told = format!("{kind} {}: {}", chore.name, done.error.as_deref().unwrap_or("done"));
    _ = run.options.notices.send(Notice::Trouble(told, Screen::Plain));
    run.log.append(event(run.log, kind, chore, done));
}

fn event(log: &Log, errand: evidence::Errand, chore: &Chore, done: Done) -> Event {
    Event::RunErrand {
        errand,
        name: chore.name.clone(),
        command: chore.errand.argv.clone(),
        error: done.error,
        stdout: log.keep(&done.stdout),
        stderr: log.keep(&done.stderr),
        why: chore.why.clone(),
        until: chore.until.clone(),
    }
}
