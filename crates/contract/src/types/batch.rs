//! A batch file: contracts, agents, models and repeats.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::choices::Stage;
use super::limits::Limits;

/// A batch file that has been checked.
pub struct Batch {
    /// Its absolute path.
    pub file: PathBuf,
    /// Each contract with each agent and each model.
    pub cells: Vec<Cell>,
    /// The stage to use in place of each contract's own.
    pub stage: Option<Stage>,
    /// How often each combination is run.
    pub repeats: usize,
    /// How many runs may go on at once.
    pub parallel: usize,
    /// How often a run is tried again after an infrastructure error.
    pub retries: usize,
    /// The limits of the whole batch. It has only `time`, `requests`, `writes`, `tokens` and `cost`.
    pub limits: Limits,
    /// How it runs on a cluster.
    pub kubernetes: Option<Kubernetes>,
}

/// One combination of a contract, an agent and a model.
pub struct Cell {
    /// Its name in the comparison, which no other combination has.
    pub label: String,
    /// The contract's file.
    pub contract: PathBuf,
    /// What the agent and the model change in that contract.
    pub variant: Variant,
}

/// A batch file's `kubernetes` section.
#[derive(Clone)]
pub struct Kubernetes {
    /// The image that holds Proofrange.
    pub image: String,
    /// The bucket that the bundles go to.
    pub bucket: String,
    /// The folder within the bucket. It is empty, or has a slash at its end.
    pub prefix: String,
    /// The store's address for pods, if they need another than this machine does.
    pub store_url: Option<String>,
    /// The namespace of the Jobs.
    pub namespace: Option<String>,
    /// The processor time that each pod asks for, in Kubernetes' units.
    pub cpu: String,
    /// The memory of each pod, in bytes.
    pub memory: Option<u64>,
    /// How long each Job may take.
    pub deadline: Option<Duration>,
    /// The pods' runtime class.
    pub runtime_class: Option<String>,
    /// The labels of the nodes that may run them.
    pub node_selector: BTreeMap<String, String>,
    /// The secret with which the image is pulled.
    pub pull_secret: Option<String>,
}

/// What a batch changes: `agent` and `model`, the agent's `name`, and the `place` where it runs.
pub type Variant = serde_json::Map<String, serde_json::Value>;
