//! `batch.json`, which says which batch a folder holds and where it runs.

use std::path::{Path, PathBuf};

use evidence::Parts;
use serde::{Deserialize, Serialize};

pub(crate) const HEAD: &str = evidence::BATCH_FILES[0];

/// A batch's folder holds a file with this name for as long as the batch may have pods.
pub const PODS_MARKER: &str = "pods.live";

/// What does not change when a batch is resumed.
#[derive(Serialize, Deserialize)]
pub struct Head {
    pub format: u32,
    pub batch_id: String,
    pub file: PathBuf,
    pub started: String,
    /// The digest of its contracts, agents and models.
    pub(crate) plan: String,
    /// The digests of the files that its contracts name.
    pub(crate) files: Parts,
    /// Where its pods run, unless it runs on this machine.
    pub kubernetes: Option<Site>,
}

/// A cluster, and a namespace in it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub server: String,
    pub namespace: String,
}

impl Head {
    /// Reads the head of the batch in `folder`, or gives `None` if the folder holds no batch.
    pub fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&evidence::read_inside(folder, HEAD).ok()?).ok()
    }

    /// A short digest that is part of the name of everything that the batch has in a cluster.
    #[cfg(feature = "kubernetes")]
    pub(crate) fn label(&self) -> String {
        evidence::digest(format!("{} {}", self.batch_id, self.started).as_bytes()).chars().take(12).collect()
    }
}
