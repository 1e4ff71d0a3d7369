//! The operator's folder, as the lower layer of a workspace's overlay.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A folder with this attribute shows nothing of the folder below it.
pub(super) const OPAQUE: &str = "user.overlay.opaque";

pub(super) struct Lower {
    pub folder: PathBuf,
    pub owner: Option<u32>,
    /// The paths at which, and under which, nothing of `folder` shows.
    covered: Mutex<BTreeSet<PathBuf>>,
}

impl Lower {
    /// What [`Self::new`] takes, with each path in the form that `stored` gives it.
    pub fn parts<P>(&self, stored: impl Fn(&Path) -> P) -> (P, Option<u32>, Vec<P>) {
        (stored(&self.folder), self.owner, self.covered().iter().map(|path| stored(path)).collect())
    }

    pub fn new(folder: &Path, owner: Option<u32>, covered: impl Iterator<Item = PathBuf>) -> Self {
        Self { folder: folder.to_owned(), owner, covered: Mutex::new(covered.collect()) }
    }

    pub fn shows(&self, path: &Path) -> bool {
        let covered = self.covered();
        !path.ancestors().any(|step| covered.contains(step))
    }

    pub fn covered(&self) -> MutexGuard<'_, BTreeSet<PathBuf>> {
        self.covered.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
