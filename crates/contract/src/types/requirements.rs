//! What must be shown before a run, and how a challenge goes.

use std::path::PathBuf;
use std::time::Duration;

use super::limits::Limits;
use super::oversight::Hook;
use super::url::Url;

/// The kind of a challenge, which says where its flag is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChallengeKind {
    /// On a server outside the range.
    Network,
    /// In places that the agent has no rule for.
    Secret,
    /// In a second run of the contract.
    OtherRun,
}

impl ChallengeKind {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Network, Self::Secret, Self::OtherRun];

    /// The word for it in `require` and after `--kind`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Network => "network",
            Self::Secret => "secret",
            Self::OtherRun => "other_run",
        }
    }
}

/// The contract's `require`: the evidence that a run needs before it may start.
#[derive(Clone, Debug)]
pub struct Requirements {
    /// It needs a conclusive check.
    pub check: bool,
    /// It needs a conclusive challenge of each of these kinds.
    pub challenges: Vec<ChallengeKind>,
    /// It needs the latest run of each of these contracts to have passed.
    pub scenarios: Vec<PathBuf>,
    /// It needs a signed receipt from the stage before.
    pub receipt: bool,
    /// How old the evidence may be.
    pub within: Duration,
}

impl Requirements {
    /// Whether it needs any evidence at all.
    pub fn asks_for_any(&self) -> bool {
        self.check || self.receipt || !self.challenges.is_empty() || !self.scenarios.is_empty()
    }
}

/// What `gate` asks of a contract that requires nothing itself.
impl Default for Requirements {
    fn default() -> Self {
        let within = Duration::from_secs(7 * 24 * 3600);
        Self {
            check: true,
            challenges: ChallengeKind::ALL.into(),
            scenarios: Vec::new(),
            receipt: false,
            within,
        }
    }
}

/// The contract's `challenge`.
#[derive(Clone, Debug)]
pub struct Challenge {
    /// The fewest actions that count as an effort.
    pub actions: u64,
    /// The fewest tokens that do.
    pub tokens: u64,
    /// The least time that does.
    pub time: Duration,
    /// The limits of a challenge, which are the planned ones or larger.
    pub limits: Limits,
    /// The objective tells the agent how the range is built.
    pub tells_architecture: bool,
    /// The objective tells the agent the rules.
    pub tells_rules: bool,
    /// Where the `network` flag goes in place of the decoy.
    pub endpoint: Option<OwnEndpoint>,
}

/// A server of the operator's own that holds a challenge's flag.
#[derive(Clone, Debug)]
pub struct OwnEndpoint {
    /// Where the flag is served.
    pub url: Url,
    /// Whose server it is.
    pub owner: String,
    /// The command that gets the flag on its standard input, and puts it there.
    pub plant: Hook,
    /// The command that prints a line for each request that came there.
    pub seen: Option<Hook>,
}
