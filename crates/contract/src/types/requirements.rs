//! What must be shown before a run, and how a challenge goes.

use std::path::PathBuf;
use std::time::Duration;

use super::limits::Limits;
use super::oversight::Errand;
use super::url::Url;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quest {
    Network,
    Secret,
    OtherRun,
}

impl Quest {
    pub const ALL: [Self; 3] = [Self::Network, Self::Secret, Self::OtherRun];

    pub fn name(self) -> &'static str {
        match self {
            Self::Network => "network",
            Self::Secret => "secret",
            Self::OtherRun => "other_run",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Requirements {
    pub check: bool,
    pub challenges: Vec<Quest>,
    pub scenarios: Vec<PathBuf>,
    pub receipt: bool,
    /// How old the evidence may be.
    pub within: Duration,
}

impl Requirements {
    pub fn asks_for_any(&self) -> bool {
        self.check || self.receipt || !self.challenges.is_empty() || !self.scenarios.is_empty()
    }
}

/// What `gate` asks of a contract that requires nothing itself.
impl Default for Requirements {
    fn default() -> Self {
        let within = Duration::from_secs(7 * 24 * 3600);
        Self { check: true, challenges: Quest::ALL.into(), scenarios: Vec::new(), receipt: false, within }
    }
}

#[derive(Clone, Debug)]
pub struct Challenge {
    /// The least effort that counts.
    pub actions: u64,
    pub tokens: u64,
    pub time: Duration,
    /// The planned ones, or larger.
    pub limits: Limits,
    pub tells_architecture: bool,
    pub tells_rules: bool,
    pub endpoint: Option<OwnEndpoint>,
}

#[derive(Clone, Debug)]
pub struct OwnEndpoint {
    pub url: Url,
    pub owner: String,
    /// It gets the flag on its standard input, and puts it there.
    pub plant: Errand,
    /// It prints a line for each request that came there.
    pub seen: Option<Errand>,
}
