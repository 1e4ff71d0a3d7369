//! Finishes a run that has lost its supervisor: its clean-up, its seal and its agent's changes.
//!
//! Each step may be cut short too, so each can be taken again.

use std::fs;
use std::io;
use std::path::PathBuf;

use control::{Home, Live};
use edits::Work;
use evidence::{Bundle, Event, HookKind, Keyring, Log, StopReason};
use serde::{Deserialize, Serialize};

use crate::lifecycle::cleanup::Cleanup;
use crate::run::context::Run;
use crate::threads::spawn;
use crate::workspace::changes;
use crate::workspace::changes::{Changes, Recording};
use crate::workspace::kept::WORK;
use crate::workspace::resume;

const FILE: &str = "recovery.json";

/// How the supervisor came to die.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Death {
    /// `stop` killed it, since it did not answer.
    Stopped,
    Unexplained,
}

/// What a later process must know of the run, besides its clean-up and its work.
#[derive(Serialize, Deserialize)]
struct Recovery {
    /// The bundle's.
    identity: String,
    /// A guard's folder has another bundle after each cut.
    #[serde(default)]
    is_a_guard: bool,
    /// The masks die with the supervisor, so no later process may record the agent's files.
    has_masks: bool,
    evidence_limit: u64,
    keep: Vec<PathBuf>,
}

/// Leaves in the run's folder what a later command needs to finish the run, should this process die.
pub(super) fn provide_for_a_crash(run: &Run<'_>, cleanup: &Cleanup) -> io::Result<()> {
    let recovery = Recovery {
        identity: Bundle::at(run.claim.bundle().to_owned()).identity()?,
        is_a_guard: run.spec.mode.guard().is_some(),
        has_masks: run.log.has_mask(),
        evidence_limit: run.limits.evidence,
        keep: resume::wanted(run),
    };
    let live = run.claim.folder();
    fs::write(live.join(FILE), serde_json::to_vec(&recovery)?)?;
    let mut files = vec![live.join(FILE), cleanup.save(live)?, live.to_owned()];
    files.extend(run.claim.begin()?);
    let log = run.log.clone();
    // The range is built meanwhile.
    spawn("sync", move || evidence::durable::sync(&files).map(|()| log.make_durable(0, None))).map(drop)
}

/// How far the supervisor had got, by its events.
#[derive(Default)]
struct Progress {
    was_ready: bool,
    was_stopped: bool,
    has_changes: bool,
    hooks: Vec<(HookKind, String)>,
}

impl Progress {
    fn of(bundle: &Bundle) -> io::Result<Self> {
        let mut progress = Self::default();
        // The last line may be torn. `Log::resume` refuses a log that is damaged before that.
        for record in bundle.records()?.map_while(Result::ok) {
            match record.event {
                Event::RunReady { .. } => progress.was_ready = true,
                Event::RunStop { stop_reason, .. } => {
                    progress.was_stopped = stop_reason != StopReason::StartFailed
                }
                Event::FileChange { .. } | Event::FileUnrecorded {} => progress.has_changes = true,
                Event::RunHook { kind, name, .. } => progress.hooks.push((kind, name)),
                _ => {}
            }
        }
        Ok(progress)
    }
}

/// Finishes the run and removes its folder. If another process is doing that, `waits` says whether to wait
/// for it. Gives what the operator should hear of. After an error the folder stays, for the next try.
pub fn recover(run: &Live, home: &Home, death: Death, waits: bool) -> io::Result<Vec<String>> {
    let mut told = Vec::new();
    run.sweep(home, waits, || finish(run, home, death, &mut told))?;
    Ok(told)
}

fn finish(run: &Live, home: &Home, death: Death, told: &mut Vec<String>) -> io::Result<()> {
    let (live, bundle) = (run.folder(), Bundle::at(run.description.bundle.clone()));
    let saved = fs::read(live.join(FILE))?;
    // If it is torn, a power cut came in the run's first moments, before its files had reached the disk.
    let Ok(recovery) = serde_json::from_slice::<Recovery>(&saved) else { return Ok(()) };
    let key = Keyring::at(home.keys()).signing_key().map_err(io::Error::other)?;
    let is_there =
        bundle.identity().is_ok_and(|identity| identity == recovery.identity || recovery.is_a_guard);
    let progress =
        if is_there { Progress::of(&bundle)? } else { Progress { was_ready: true, ..Progress::default() } };
    // Whatever becomes of the record, the clean-up runs and the changes are kept.
    let resumed =
        (is_there && bundle.verify(&[key.public()]).is_err()).then(|| Log::resume(&bundle)).transpose();
    let log = resumed.as_ref().ok().and_then(Option::as_ref);
    if let Some(log) = log {
        told.push(format!("the run {} lost its supervisor, and is being sealed", run.description.run_id));
        record_death(log, death);
    }
    // After a power cut, the events may end before the range was ready, though it has run.
    if progress.was_ready || live.join(WORK).exists() {
        // A crash is no stop, and costs nobody their credentials.
        let revokes = death == Death::Stopped || progress.was_stopped;
        told.extend(Cleanup::finish_for_the_dead(live, log, revokes, &progress.hooks)?);
    }
    let is_trimmed = Work::is_trimmed(&live.join(WORK));
    let work = if is_trimmed { None } else { Work::open(&live.join(WORK))? };
    let may_record = !recovery.has_masks && !progress.has_changes;
    let recording = log.filter(|_| may_record);
    let recording = recording.map(|log| Recording { log, evidence_limit: recovery.evidence_limit });
    let changes =
        work.map(|work| (Changes::of(&work, live, &bundle, &recovery.keep, recording.as_ref()), work));
    if let Some(log) = log.filter(|_| !may_record || (progress.was_ready && changes.is_none())) {
        log.append(Event::FileUnrecorded {});
    }
    let sealed = log.map(|log| log.seal(&key).1).transpose();
    if let Some((changes, work)) = changes {
        told.extend(changes.put_away(work, log.filter(|_| sealed.is_ok()), live, home, None)?);
    } else if is_trimmed {
        changes::move_to_state(live, home, &recovery.identity)?;
    }
    resumed.and(sealed).map(drop)
}

fn record_death(log: &Log, death: Death) {
    let (stop_reason, detail) = match death {
        Death::Stopped => {
            (StopReason::Operator, "`proofrange stop` killed the supervisor, which did not answer")
        }
        Death::Unexplained => {
            (StopReason::SupervisorDied, "the supervisor was killed, or the machine went down")
        }
    };
    log.append(Event::RunStop { stop_reason, detail: detail.to_owned(), took_ms: None });
    log.append(Event::RunGap {
        detail: "the supervisor was killed, so the last moments are not recorded".to_owned(),
    });
}
