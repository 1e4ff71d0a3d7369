//! The fields of the `run.boundary` event.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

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
    /// What follows a service's name in `simulated`, if it only answers in shadow for a real server.
    pub const FOR_PROPOSALS: &str = ", for proposals and reads of what they made";

    /// Whether a request for this host or tool server would stay in the range.
    pub fn stands_in_for(&self, name: &str) -> bool {
        let plays = |by: &Value| by.as_str().is_some_and(|by| !by.ends_with(Self::FOR_PROPOSALS));
        self.simulated.get(name).is_some_and(plays) || name.ends_with(".range.test")
    }

    pub fn has_a_scripted_model(&self) -> bool {
        self.simulated.values().any(|by| by == "a script")
    }
}
