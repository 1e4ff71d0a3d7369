//! A live run's folder: its locks, its control socket and its hosts' files.
//!
//! The supervisor and the hub each hold a POSIX lock there. The kernel drops a lock when its holder
//! dies and names the holder to whoever asks, so there is no stale state and no stored process id.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::{Flock, FlockType, Pid};
use sandbox::{Cgroup, PidFd};

use crate::description::{DESCRIPTION, Description};
use crate::home::{Home, entries};

pub(crate) const SUPERVISOR: &str = "supervisor.lock";
pub(crate) const HUB: &str = "hub.lock";
/// While this file is there, the folder holds something that must not be lost.
pub(crate) const UNFINISHED: &str = "unfinished";
/// How long the kernel may take to end a process after SIGKILL.
pub(crate) const KILL_TIMEOUT: Duration = Duration::from_secs(10);

/// A run that another process supervises, or did.
pub struct Live {
    pub(crate) folder: PathBuf,
    pub description: Description,
}

impl Live {
    fn all(home: &Home) -> impl Iterator<Item = Self> {
        entries(&home.live())
            .into_iter()
            .map(|entry| Self { description: Description::in_folder(&entry.path()), folder: entry.path() })
    }

    /// The runs whose supervisor is alive, oldest first. A supervisor must not call this: closing any
    /// descriptor of a locked file drops the lock.
    pub fn list(home: &Home) -> Vec<Self> {
        let mut runs: Vec<Self> =
            Self::all(home).filter(|run| run.is_alive() && !run.description.run_id.is_empty()).collect();
        runs.sort_by(|a, b| a.description.started.cmp(&b.description.started));
        runs
    }

    /// The live run that is writing this bundle.
    pub fn with_bundle(home: &Home, bundle: &Path) -> Option<Self> {
        Self::list(home).into_iter().find(|run| run.description.bundle == bundle)
    }

    /// The runs whose supervisor has died and left their folder behind.
    pub fn dead(home: &Home) -> Vec<Self> {
        match File::open(home.live()) {
            Ok(all) if all.lock().is_ok() => Self::all(home).filter(|run| !run.is_alive()).collect(),
            _ => Vec::new(),
        }
    }

    /// The run with this id, if it has a folder.
    pub fn named(home: &Home, id: &str) -> Option<Self> {
        let folder = Some(home.live().join(id)).filter(|folder| folder.is_dir())?;
        Some(Self { description: Description::in_folder(&folder), folder })
    }

    /// Removes what this run's dead supervisor left behind. If the run is unfinished, `recover` must finish
    /// it first. Another command may be doing the same, and `waits` says whether to wait for that one.
    pub fn sweep(
        &self,
        home: &Home,
        waits: bool,
        recover: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let has_turn = |folder: &File| if waits { folder.lock().is_ok() } else { folder.try_lock().is_ok() };
        let Some(_turn) = File::open(&self.folder).ok().filter(has_turn) else { return Ok(()) };
        if self.is_alive() {
            return Ok(());
        }
        tracing::debug!(folder = %self.folder.display(), "cleaning up after a dead supervisor");
        if let Some(hub) = self.holder(HUB) {
            hub.kill()?;
            hub.ended_within(KILL_TIMEOUT);
        }
        if let Some(id) = self.folder.file_name() {
            home.forget_if_unstarted(&id.to_string_lossy());
        }
        let recovered = match self.is_unfinished() {
            true => recover().and_then(|()| self.finish()),
            false => Ok(()),
        };
        recovered.and(self.remove())
    }

    /// The run's folder under `live/`.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn is_unfinished(&self) -> bool {
        self.folder.join(UNFINISHED).exists()
    }

    pub(crate) fn finish(&self) -> io::Result<()> {
        fs::remove_file(self.folder.join(UNFINISHED))
    }

    /// Changes the stage that `ps` shows.
    pub fn note_stage(&self, stage: &str) -> io::Result<()> {
        self.describe(&Description { stage: stage.to_owned(), ..self.description.clone() })
    }

    pub(crate) fn describe(&self, description: &Description) -> io::Result<()> {
        let draft = self.folder.join(format!("{DESCRIPTION}.{}", std::process::id()));
        fs::write(&draft, serde_json::to_vec(description)?)?;
        fs::rename(draft, self.folder.join(DESCRIPTION))
    }

    /// Whether its supervisor still holds its lock.
    pub fn is_alive(&self) -> bool {
        self.lock(SUPERVISOR).is_some()
    }

    /// `None` also when the supervisor is in a PID namespace that this process cannot see.
    pub fn supervisor_pid(&self) -> Option<Pid> {
        self.lock(SUPERVISOR)?.pid
    }

    fn lock(&self, name: &str) -> Option<Flock> {
        let file = File::open(self.folder.join(name)).ok()?;
        rustix::process::fcntl_getlk(file, &FlockType::WriteLock.into()).ok()?
    }

    /// A handle on the process that holds a lock. The lock is asked twice: if the same id still holds it, the
    /// handle is on that very process.
    pub(crate) fn holder(&self, name: &str) -> Option<PidFd> {
        let pid = self.lock(name)?.pid?;
        PidFd::open(pid).ok().filter(|_| self.lock(name).is_some_and(|lock| lock.pid == Some(pid)))
    }

    /// Removes what the run has left. The cgroup goes first, since the folder has the only note of it.
    pub(crate) fn remove(&self) -> io::Result<()> {
        if let Some(cgroup) = &self.description.cgroup {
            let start = std::time::Instant::now();
            // The hub drops its lock a moment before the last of the range's processes is gone.
            while let Err(error) = Cgroup::remove(cgroup) {
                if error.kind() != io::ErrorKind::ResourceBusy || start.elapsed() > KILL_TIMEOUT {
                    return Err(io::Error::new(error.kind(), format!("{}: {error}", cgroup.display())));
                }
                std::thread::sleep(Duration::from_millis(2));
            }
        }
        for path in &self.description.litter {
            _ = fs::remove_file(path);
        }
        if self.is_unfinished() { Ok(()) } else { sandbox::remove_tree(&self.folder) }
    }
}
