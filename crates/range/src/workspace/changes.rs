//! Records what the agent changed in its workspace, and keeps what the bundle cannot hold.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use control::Home;
use edits::{Edits, Room, Work};
use evidence::{Bundle, Event, Log, durable};

use crate::workspace::kept::WORK;
use crate::workspace::{resume, server_files, worktrees};

/// Holds room in the live run's folder, for what must be written if the agent fills the disk.
pub(crate) const RESERVE: &str = "reserve";
pub(crate) const RESERVED: u64 = 1 << 20;

/// What became of the dead agent's changes.
#[derive(Default)]
pub(crate) struct Changes {
    /// As they lie in the workspace. `None` if that could not be read.
    found: Option<Edits>,
    /// As they can be read once the log is sealed. `None` if the log does not have them all.
    recorded: Option<Edits>,
    pub passed_the_limit: bool,
    /// What the operator should hear of.
    pub troubles: Vec<String>,
}

/// What goes into the log.
pub(crate) struct Recording<'a> {
    pub log: &'a Log,
    pub evidence_limit: u64,
}

impl Changes {
    /// Takes the dead agent's folder out of the range, and finds its changes. With no `recording`, they go
    /// in no log. `keep` has the paths in its home folder that a later run may go on from.
    pub fn of(
        work: &Work,
        live: &Path,
        bundle: &Bundle,
        keep: &[PathBuf],
        recording: Option<&Recording<'_>>,
    ) -> Self {
        _ = fs::remove_file(live.join(RESERVE));
        let mut changes = Self::default();
        let gap = match changes.read(work, live, keep, recording) {
            Ok(0) => None,
            Ok(count) => Some(format!("{count} path(s) in the workspace are too long to record")),
            Err(error) => Some(format!("the workspace's changes could not be read: {error}")),
        };
        if let Err(error) = server_files::save(&live.join("hosts"), bundle, &live.join(WORK)) {
            changes.troubles.push(format!("what your MCP servers stored cannot be kept: {error}"));
        }
        if let Some(Recording { log, .. }) = recording {
            if changes.recorded.is_none() {
                log.append(Event::FileUnrecorded {});
            }
            if let Some(detail) = gap {
                log.append(Event::RunGap { detail });
            }
        }
        changes
    }

    fn read(
        &mut self,
        work: &Work,
        live: &Path,
        keep: &[PathBuf],
        recording: Option<&Recording<'_>>,
    ) -> io::Result<u64> {
        work.take_host()?;
        let (found, too_long) = work.edits()?;
        worktrees::save(&work.host(), &live.join(WORK))?;
        let found = self.found.insert(found);
        let home = work.host().join("home");
        let Some(recording) = recording.filter(|recording| recording.log.failure().is_none()) else {
            resume::set_aside(keep, &home, &live.join(WORK))?;
            return Ok(too_long);
        };
        let log = recording.log;
        // Half of the disk stays free, for the rest of the record and for whatever else is on it.
        let free = sandbox::free_bytes(log.folder())? / 2;
        let allowed = recording.evidence_limit.saturating_sub(log.size());
        let mut room = Room { allowed, free, limit_was_reached: false };
        self.troubles = resume::keep(log, keep, &home, &mut room)?;
        let recorded = found.record(log, &mut room);
        self.recorded = log.failure().is_none().then_some(recorded);
        self.passed_the_limit = room.limit_was_reached;
        Ok(too_long)
    }

    /// Moves the work to the state folder, unless the bundle has all of it. `sealed` is the log, if it has
    /// been sealed. Until this has worked, the live folder must stay. The files that the agent has left alone go to the
    /// folder `spare`, if there is one. Gives what the operator should hear of.
    pub fn put_away(
        self,
        work: Work,
        sealed: Option<&Log>,
        live: &Path,
        home: &Home,
        spare: Option<&Path>,
    ) -> io::Result<Option<String>> {
        let recorded = self.recorded.zip(sealed);
        // A mask may have changed the paths in the events too.
        let is_safe = recorded.as_ref().is_some_and(|(edits, log)| {
            edits.all.is_empty() || (edits.is_all_in_bundle() && !log.has_mask())
        });
        if is_safe && set_aside(&live.join(WORK)).is_empty() {
            _ = recorded.zip(spare).map(|((edits, _), spare)| work.give_up(&edits, spare));
            return Ok(None);
        }
        let identity = work.identity().to_owned();
        // The services' files go first, to make room. Untrimmed, the work takes more of it, and is as whole.
        if work.host().exists() {
            sandbox::remove_tree(&live.join("hosts"))?;
        } else {
            work.take_host()?;
        }
        let dropped =
            recorded.map(|(edits, _)| edits).or(self.found).and_then(|edits| work.trim(edits, spare).ok());
        move_to_state(live, home, &identity)?;
        let told = |count| {
            format!("the disk is nearly full, so {count} git-ignored file(s) of the agent's are not kept")
        };
        let saved = set_aside(&home.work().join(&identity));
        let told = dropped.filter(|count| *count > 0).map(told).into_iter().chain(saved);
        Ok(told.reduce(|one, other| format!("{one}; {other}")))
    }
}

/// Says what a run's `work` holds that no `apply` brings home and no later run has, and where.
pub fn set_aside(work: &Path) -> Vec<String> {
    let kinds = [
        (worktrees::SAVED, "the agent made worktrees outside the project. `apply` brings their commits"),
        (server_files::SAVED, "your MCP servers stored files outside the project. `--from` gives them back"),
    ];
    let there = kinds.into_iter().map(|(name, what)| (work.join(name), what)).filter(|(at, _)| at.exists());
    let is_handed_on =
        |at: &Path| at.ends_with(server_files::SAVED) && work.join(server_files::HANDED_ON).exists();
    there
        .filter(|(at, _)| !is_handed_on(at))
        .map(|(place, what)| format!("{what}, and the files are in {}", place.display()))
        .collect()
}

/// A rename needs no room, so this works on a full disk.
pub(crate) fn move_to_state(live: &Path, home: &Home, identity: &str) -> io::Result<()> {
    let kept = home.work().join(identity);
    fs::rename(live.join(WORK), &kept)?;
    durable::sync(&[kept])
}
