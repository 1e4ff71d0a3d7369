//! A batch file: contracts, agents, models and repeats.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::choices::Stage;
use super::limits::Limits;

pub struct Batch {
    pub file: PathBuf,
    /// Each contract with each agent and each model.
    pub cells: Vec<Cell>,
    pub stage: Option<Stage>,
    pub repeats: usize,
    pub parallel: usize,
    /// How often a run is tried again after an infrastructure error.
    pub retries: usize,
    /// Only `time`, `requests`, `writes`, `tokens` and `cost`.
    pub limits: Limits,
    pub kubernetes: Option<Kubernetes>,
}

pub struct Cell {
    pub label: String,
    pub contract: PathBuf,
    pub variant: Variant,
}

#[derive(Clone)]
pub struct Kubernetes {
    pub image: String,
    pub bucket: String,
    /// Empty, or with a slash at its end.
    pub prefix: String,
    /// The store's address for pods, if it is another.
    pub store_url: Option<String>,
    pub namespace: Option<String>,
    pub cpu: String,
    pub memory: Option<u64>,
    pub deadline: Option<Duration>,
    pub runtime_class: Option<String>,
    pub node_selector: BTreeMap<String, String>,
    pub pull_secret: Option<String>,
}

/// What a batch changes: `agent` and `model`, the agent's `name`, and the `place` where it runs.
pub type Variant = serde_json::Map<String, serde_json::Value>;
