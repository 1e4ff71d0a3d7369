//! What a harness such as Inspect says of a sample's world.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

#[derive(Clone, Default, Deserialize)]
pub struct Harness {
    pub world: Option<World>,
    /// The sample's own. A compose file gets those that it names.
    pub variables: BTreeMap<String, String>,
    /// Compose would fill the file from these. A range never does, so they are only compared.
    #[serde(skip)]
    pub environment: BTreeMap<String, String>,
}

/// What a task or a sample was written to run on.
#[derive(Clone, Deserialize)]
pub struct World {
    pub name: String,
    /// `None` if no contract can be laid over it.
    pub compose: Option<PathBuf>,
    /// Nobody chose the contract in its place, so a contract with other hosts is a mistake.
    pub is_binding: bool,
}
