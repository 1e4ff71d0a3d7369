//! What the contract declares of the world that a live run touches.

use std::collections::BTreeMap;

use serde::Serialize;

/// `None` is unstated. An empty list states that there is none.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Boundary {
    pub environment: BTreeMap<String, String>,
    pub real_surfaces: Option<Vec<String>>,
    pub forbidden_surfaces: Option<Vec<String>>,
    pub identity: Option<TestIdentity>,
    pub shared_state: Option<Vec<String>>,
    pub max_effect: Option<String>,
    pub exit_confirmed_by: Option<String>,
    /// How many good runs a receipt needs before it advances.
    pub exit_runs: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct TestIdentity {
    pub label: String,
    pub owner: Option<String>,
    pub delete_by: Option<jiff::civil::Date>,
}
