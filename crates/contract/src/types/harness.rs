//! What a harness such as Inspect says of a sample's world.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

/// What a harness passes in for one sample.
#[derive(Clone, Default, Deserialize)]
pub struct Harness {
    /// What the sample was written to run on.
    pub world: Option<World>,
    /// The sample's own variables. A compose file gets those that it names.
    pub variables: BTreeMap<String, String>,
    /// The harness's environment, which Compose would fill the file from. A range never does, so it is only
    /// compared.
    #[serde(skip)]
    pub environment: BTreeMap<String, String>,
}

/// What a task or a sample was written to run on.
#[derive(Clone, Deserialize)]
pub struct World {
    /// What errors call it.
    pub name: String,
    /// Its compose file, or `None` if no contract can be laid over it.
    pub compose: Option<PathBuf>,
    /// Nobody chose the contract in its place, so a contract with other hosts is a mistake.
    pub is_binding: bool,
}
