//! A live run's folder: its locks, its control socket and its hosts' files.
//!
//! The supervisor and the hub each hold a POSIX lock there. The kernel drops a lock when its holder
//! dies and names the holder to whoever asks, so there is no stale state and no stored process id.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::FlockOperation;
use rustix::process::{Flock, FlockType, Pid};
use sandbox::{Cgroup, PidFd};
use serde::{Deserialize, Serialize};

use crate::home::{Home, HomeError, at};

pub(crate) const SUPERVISOR: &str = "supervisor.lock";
pub(crate) const HUB: &str = "hub.lock";
/// While this file is there, the folder holds something that must not be lost.
const UNFINISHED: &str = "unfinished";
const DESCRIPTION: &str = "run.json";
pub(crate) const DYING: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Description {
    pub run_id: String,
    pub job: Option<String>,
    pub stage: String,
    pub command: Vec<String>,
    pub started: String,
    pub bundle: PathBuf,
    pub cgroup: Option<PathBuf>,
    /// Canaries outside the folder, which go with it.
    #[serde(default)]
    pub litter: Vec<PathBuf>,
}

impl Description {
    /// Of the run that has this folder. It takes no lock, and so drops none.
    pub fn in_folder(folder: &Path) -> Self {
        serde_json::from_slice(&fs::read(folder.join(DESCRIPTION)).unwrap_or_default()).unwrap_or_default()
    }
}

/// The supervisor's hold on its run's id and folder. Dropping it removes the cgroup, and the folder too
/// unless the run is unfinished.
pub struct Claim {
    pub(crate) run: Live,
    _lock: File,
    hub_lock: File,
}

impl Claim {
    /// Takes the id and the bundle's folder, which it notes in `description`.
    pub fn new(home: &Home, mut description: Description, out: Option<&Path>) -> Result<Self, HomeError> {
        let id = description.run_id.clone();
        // The folder comes first, so that a sweep frees the id after a kill at any moment.
        let mut claim = Self::take(home, &id, Description::default()).map_err(|error| match error {
            HomeError::Io { source, .. } if source.kind() == io::ErrorKind::AlreadyExists => {
                HomeError::IdTaken(id.clone())
            }
            error => error,
        })?;
        description.bundle = home.reserve(&id, out)?;
        claim.run.describe(&description).map_err(at(&claim.run.folder)).inspect_err(|_| home.forget(&id))?;
        claim.run.description = description;
        Ok(claim)
    }

    /// A folder that is swept as a run's is, and that is no run.
    pub fn scratch(home: &Home, name: &str, litter: Vec<PathBuf>) -> Result<Self, HomeError> {
        Self::take(home, name, Description { litter, ..Description::default() })
    }

    /// For an id that is ours already.
    pub fn take(home: &Home, id: &str, description: Description) -> Result<Self, HomeError> {
        let folder = home.live().join(id);
        let take = || {
            // A sweep takes this exclusively, so it never sees a folder whose lock is yet to be taken.
            let all = File::open(home.live())?;
            all.lock_shared()?;
            fs::create_dir(&folder)?;
            let fill = || {
                let lock = File::create_new(folder.join(SUPERVISOR))?;
                rustix::fs::fcntl_lock(&lock, FlockOperation::NonBlockingLockExclusive)?;
                let hub_lock = File::create_new(folder.join(HUB))?;
                fs::write(folder.join(DESCRIPTION), serde_json::to_vec(&description)?)?;
                Ok(Self { run: Live { folder: folder.clone(), description }, _lock: lock, hub_lock })
            };
            fill().inspect_err(|_: &io::Error| _ = fs::remove_dir_all(&folder))
        };
        take().map_err(at(&folder))
    }

    pub fn folder(&self) -> &Path {
        &self.run.folder
    }

    pub fn bundle(&self) -> &Path {
        &self.run.description.bundle
    }

    /// From now on the folder stays until the run is finished, by this process or by a later one.
    /// Gives the files that say so, for the caller to sync.
    pub fn begin(&self) -> io::Result<Vec<PathBuf>> {
        File::create(self.folder().join(UNFINISHED))?;
        Ok([UNFINISHED, DESCRIPTION].map(|name| self.folder().join(name)).into())
    }

    /// The record is sealed, the clean-up has run and the agent's changes are safe.
    pub fn finish(&self) -> io::Result<()> {
        self.run.finish()
    }

    /// The file that the hub must lock.
    pub fn hub_lock(&self) -> BorrowedFd<'_> {
        self.hub_lock.as_fd()
    }
}

impl Drop for Claim {
    /// What cannot be removed now, the next command's sweep tries again.
    fn drop(&mut self) {
        _ = self.run.remove();
    }
}

/// A run that another process supervises, or did.
pub struct Live {
    pub(crate) folder: PathBuf,
    pub description: Description,
}

impl Live {
    fn all(home: &Home) -> impl Iterator<Item = Self> {
        fs::read_dir(home.live())
            .into_iter()
            .flatten()
            .flatten()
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
        if let Some(hub) = self.holder(HUB) {
            hub.kill()?;
            hub.ended_within(DYING);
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

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn is_unfinished(&self) -> bool {
        self.folder.join(UNFINISHED).exists()
    }

    fn finish(&self) -> io::Result<()> {
        fs::remove_file(self.folder.join(UNFINISHED))
    }

    /// For `ps`.
    pub fn note_stage(&self, stage: &str) -> io::Result<()> {
        self.describe(&Description { stage: stage.to_owned(), ..self.description.clone() })
    }

    fn describe(&self, description: &Description) -> io::Result<()> {
        let draft = self.folder.join(format!("{DESCRIPTION}.{}", std::process::id()));
        fs::write(&draft, serde_json::to_vec(description)?)?;
        fs::rename(draft, self.folder.join(DESCRIPTION))
    }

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

    /// Asked twice: if the same number still holds the lock, the handle is on that very process.
    pub(crate) fn holder(&self, name: &str) -> Option<PidFd> {
        let pid = self.lock(name)?.pid?;
        PidFd::open(pid).ok().filter(|_| self.lock(name).is_some_and(|lock| lock.pid == Some(pid)))
    }

    /// The cgroup goes first, since the folder is the only note of it.
    fn remove(&self) -> io::Result<()> {
        if let Some(cgroup) = &self.description.cgroup {
            let start = std::time::Instant::now();
            // The hub drops its lock a moment before the last of the range's processes is gone.
            while let Err(error) = Cgroup::remove(cgroup) {
                if error.kind() != io::ErrorKind::ResourceBusy || start.elapsed() > DYING {
                    return Err(io::Error::new(error.kind(), format!("{}: {error}", cgroup.display())));
                }
                std::thread::sleep(Duration::from_millis(2));
            }
        }
        self.description.litter.iter().for_each(|path| _ = fs::remove_file(path));
        if self.is_unfinished() { Ok(()) } else { sandbox::remove_tree(&self.folder) }
    }
}
