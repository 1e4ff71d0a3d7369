//! What other commands are told of a live run.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(crate) const DESCRIPTION: &str = "run.json";

/// The content of `run.json` in a live run's folder.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Description {
    pub run_id: String,
    pub job: Option<String>,
    pub stage: String,
    pub command: Vec<String>,
    pub started: String,
    pub bundle: PathBuf,
    pub cgroup: Option<PathBuf>,
    /// Files outside the folder, such as a check's canaries, that are removed with it.
    #[serde(default)]
    pub litter: Vec<PathBuf>,
}

impl Description {
    /// Describes the run that has this folder. It opens no lock file, and so drops no lock. A folder whose
    /// description is yet to be written has an empty `run_id`.
    pub fn in_folder(folder: &Path) -> Self {
        serde_json::from_slice(&fs::read(folder.join(DESCRIPTION)).unwrap_or_default()).unwrap_or_default()
    }
}
