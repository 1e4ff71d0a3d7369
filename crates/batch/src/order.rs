//! What a worker is to do.

use std::collections::BTreeMap;
use std::path::PathBuf;

use contract::{Contract, LoadError, Overrides, Stage, Variant};
use range::{Amounts, Identity};
use serde::{Deserialize, Serialize};

/// One task for one cell's contract. A worker reads it as a line of JSON.
#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    pub id: String,
    pub file: PathBuf,
    pub variant: Variant,
    pub stage: String,
    /// The folder for a run's bundle.
    pub out: Option<PathBuf>,
    pub task: Task,
}

/// What is to be done with the contract.
#[derive(Clone, Serialize, Deserialize)]
pub enum Task {
    /// Run it, with `share` as its part of the batch's limits.
    Run {
        share: Amounts,
        /// The fingerprint that the gate was opened for, if that was done elsewhere.
        cleared: Option<BTreeMap<String, String>>,
    },
    /// Print its fingerprint.
    Fingerprint,
    /// Run `check` on it.
    Check,
    /// Run `challenge` on it.
    Challenge { kinds: Vec<String>, retest: bool },
}

impl Order {
    /// Loads the contract as the batch has planned it.
    pub fn contract(&self, identity: &mut Identity) -> Result<Contract, LoadError> {
        let overrides = Overrides {
            stage: Stage::named(&self.stage),
            variant: self.variant.clone(),
            ..Overrides::default()
        };
        contract::load(&self.file, identity, &overrides)
    }

    /// Whether the order is carried out in a pod.
    pub fn is_in_a_pod(&self) -> bool {
        self.variant.contains_key("place")
    }
}
