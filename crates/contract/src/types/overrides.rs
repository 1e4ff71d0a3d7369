//! What a caller says in place of the contract.

use super::batch::Variant;
use super::choices::Stage;
use super::harness::Harness;
use super::twin::Scene;

/// What the command line, or the run that is being replayed, says in place of the contract.
#[derive(Clone, Default)]
pub struct Overrides {
    /// The agent's, unless it is empty.
    pub command: Vec<String>,
    pub stage: Option<Stage>,
    pub login: Option<bool>,
    /// For a check or a challenge: sections to lay under the contract's own.
    pub more: Option<serde_json::Value>,
    /// For those too: names that the agent may read in any stage, each with its server on this machine.
    pub doors: Vec<(String, std::net::SocketAddr)>,
    pub variant: Variant,
    /// For a run of a twin.
    pub scene: Option<Scene>,
    /// For a sample of an evaluation.
    pub harness: Option<Harness>,
}
