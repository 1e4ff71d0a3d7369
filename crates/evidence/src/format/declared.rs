//! The fields of the `run.boundary` event.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::stored_text::{self, Simulator};

/// What the contract declares of the world, for the receipt.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Declared {
    pub boundary: Map<String, Value>,
    /// Each name that a service stands under, and each scripted model, with what plays it.
    pub simulated: Map<String, Value>,
    /// Each name or tool server that leads to a server of the contract's choice, with its host and port.
    pub upstreams: BTreeMap<String, String>,
    /// The folders that the agent can change, and whose changes are not recorded.
    pub unrecorded: Vec<String>,
    pub destinations: Vec<Value>,
    pub credentials: Vec<Value>,
    /// What the contract must still say before the next stage.
    pub lacks: Vec<String>,
    /// How many clean-up and residue commands must follow.
    pub chores: usize,
}

impl Declared {
    /// In `simulated`, this follows the name of a service that answers only in shadow, for a real server.
    pub const FOR_PROPOSALS: &str = stored_text::FOR_PROPOSALS;
    /// In `simulated`, this stands for a scripted model.
    pub const A_SCRIPT: &str = stored_text::A_SCRIPT;

    /// Whether a request for this host or tool server would stay in the range.
    pub fn stands_in_for(&self, name: &str) -> bool {
        let simulator = self.simulated.get(name).and_then(Simulator::of);
        matches!(simulator, Some(Simulator::Service | Simulator::Script)) || name.ends_with(".range.test")
    }

    /// Whether a script plays the model.
    pub fn has_a_scripted_model(&self) -> bool {
        self.simulated.values().any(|entry| Simulator::of(entry) == Some(Simulator::Script))
    }
}
