//! The operator's folder, as the lower layer of a workspace's overlay.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::RawPath;

/// A folder with this attribute shows nothing of the folder below it.
pub(super) const OPAQUE: &str = "user.overlay.opaque";

pub(super) struct Lower {
    pub folder: PathBuf,
    pub owner: Option<u32>,
    /// The paths at which, and under which, nothing of `folder` shows.
    covered: Mutex<BTreeSet<PathBuf>>,
}

impl Lower {
    pub fn parts(&self) -> (RawPath, Option<u32>, Vec<RawPath>) {
        (RawPath(self.folder.clone()), self.owner, self.covered().iter().cloned().map(RawPath).collect())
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
