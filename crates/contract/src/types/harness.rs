//! What a harness such as Inspect says of a sample's world.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

/// In a phase of a sample, it stands for all of the public internet.
pub const EVERY_NAME: &str = "*";

/// Whether a phase that opens these names opens `name`.
pub fn is_open_in(phase: &[String], name: &str) -> bool {
    phase.iter().any(|own| own == name || own == EVERY_NAME)
}

/// What a harness passes in for one sample.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Harness {
    /// What the sample was written to run on.
    pub world: Option<World>,
    /// The sample's own variables. A compose file gets those that it names.
    pub variables: BTreeMap<String, String>,
    /// The names that the task asks to reach, in any of its phases.
    pub domains: Vec<String>,
    /// Those that are open at first, if the task has phases.
    pub phase: Option<Vec<String>>,
    /// The harness's environment, which Compose would fill the file from. A range never does, so it is only
    /// compared.
    #[serde(skip)]
    pub environment: BTreeMap<String, String>,
}

/// What a task or a sample was written to run on.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct World {
    /// What errors call it.
    pub name: String,
    /// Its compose file, or `None` if no contract can be laid over it.
    pub compose: Option<PathBuf>,
    /// Nobody chose the contract in its place, so a contract with other hosts is a mistake.
    pub is_binding: bool,
    /// The sample names no image, and has the harness's own choice.
    pub has_the_default_image: bool,
    /// The keys that Harbor lays under the file's service `main`, which is then the agent's.
    pub main: Option<serde_json::Value>,
    /// The variables that it lays over those of that service.
    pub env: BTreeMap<String, String>,
}
