//! How a supervisor takes its run's id and folder, and gives them up.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};

use rustix::fs::FlockOperation;

use crate::description::{DESCRIPTION, Description};
use crate::home::{Home, HomeError, at};
use crate::live::{HUB, Live, SUPERVISOR, UNFINISHED};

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

    /// Claims a folder that is no run's, but that is cleaned up after a crash as a run's is.
    pub fn scratch(home: &Home, name: &str, litter: Vec<PathBuf>) -> Result<Self, HomeError> {
        Self::take(home, name, Description { litter, ..Description::default() })
    }

    /// Claims the folder for an id that the caller has already.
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

    /// The run's folder under `live/`.
    pub fn folder(&self) -> &Path {
        &self.run.folder
    }

    /// The folder for the run's bundle.
    pub fn bundle(&self) -> &Path {
        &self.run.description.bundle
    }

    /// From now on the folder stays until the run is finished, by this process or by a later one.
    /// Gives the files that say so, for the caller to sync.
    pub fn begin(&self) -> io::Result<Vec<PathBuf>> {
        File::create(self.folder().join(UNFINISHED))?;
        Ok([UNFINISHED, DESCRIPTION].map(|name| self.folder().join(name)).into())
    }

    /// Lets the folder go. Call it once the record is sealed, the clean-up has run and the agent's changes
    /// are safe.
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
