//! What a caller says in place of the contract.

use super::batch::Variant;
use super::choices::Stage;
use super::guard::Guarding;
use super::harness::Harness;
use super::twin::TwinRun;

/// What the command line, or the run that is being replayed, says in place of the contract.
#[derive(Clone, Default)]
pub struct Overrides {
    /// The agent's command, unless this is empty.
    pub command: Vec<String>,
    /// The stage.
    pub stage: Option<Stage>,
    /// Whether an agent CLI's own login stands in for an API key.
    pub login: Option<bool>,
    /// The sections that a check or a challenge lays under the contract's own.
    pub more: Option<serde_json::Value>,
    /// The names that such a trial lets the agent read in any stage, each with its server on this machine.
    pub trial_servers: Vec<(String, std::net::SocketAddr)>,
    /// What a batch changes.
    pub variant: Variant,
    /// What the run does, if it is one of a twin's.
    pub twin_run: Option<TwinRun>,
    /// What a harness says, if the run is a sample of an evaluation.
    pub harness: Option<Harness>,
    /// The contract is read for a guard.
    pub guarding: Option<Guarding>,
}
