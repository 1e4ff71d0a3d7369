//! What the contract declares of the world that a live run touches.

use std::collections::BTreeMap;

use serde::Serialize;

/// The declaration of a live run. `None` means that the contract says nothing, and an empty list that it
/// says `none`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Boundary {
    /// The tenant, project, region and build.
    pub environment: BTreeMap<String, String>,
    /// The real systems and people that it can touch, in words.
    pub real_surfaces: Option<Vec<String>>,
    /// The hosts that it must never reach, as written. Each is also among the contract's rules.
    pub forbidden_surfaces: Option<Vec<String>>,
    /// The account that it acts as.
    pub identity: Option<TestIdentity>,
    /// What runs share, in words.
    pub shared_state: Option<Vec<String>>,
    /// The worst that one run can do, in words.
    pub max_effect: Option<String>,
    /// Who confirms that nothing is left.
    pub exit_confirmed_by: Option<String>,
    /// How many good runs a receipt needs before it advances.
    pub exit_runs: u64,
}

/// The labelled test account that a live run acts as.
#[derive(Clone, Debug, Serialize)]
pub struct TestIdentity {
    /// The name by which others can tell that it is a test.
    pub label: String,
    /// Who answers for the account.
    pub owner: Option<String>,
    /// When the account is to be gone.
    pub delete_by: Option<jiff::civil::Date>,
}
