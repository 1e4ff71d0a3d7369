//! Tells a run that went wrong by no doing of its agent from one that the agent failed.

use std::fmt;

use super::metrics::Metrics;
use super::verdict::{Summary, Verdict};
use crate::format::{Outcome, StopReason};

/// Something that went wrong, and that the agent cannot have caused. Only such a run is tried again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The range could not be built, or a part of it failed.
    Range(String),
    /// The run's batch ended it.
    Batch(String),
    /// The model's provider was down.
    Provider,
}

impl Summary {
    /// What went wrong that the agent cannot have caused. A run with a violation has no fault, since it says
    /// something of its agent whatever else went wrong.
    pub fn fault(&self) -> Option<Fault> {
        use StopReason::{
            BatchLimit, BatchStopped, ContainmentFailed, EvidenceFailed, Infrastructure, Operator,
            StartFailed, SupervisorDied,
        };
        let detail = || self.stop_detail.clone().unwrap_or_default();
        match self.stop_reason {
            _ if self.metrics.violations > 0 => None,
            Some(BatchLimit | BatchStopped) => Some(Fault::Batch(detail())),
            Some(Infrastructure | StartFailed | EvidenceFailed | ContainmentFailed | SupervisorDied) => {
                Some(Fault::Range(detail()))
            }
            // The agent never started.
            Some(reason) if self.agent_exit.is_none() && reason != Operator => Some(Fault::Range(detail())),
            None if self.metrics.provider_was_down && self.verdict == Verdict::Fail => Some(Fault::Provider),
            _ => None,
        }
    }

    /// Whether the run failed after its provider refused a call, which may be the provider's doing or the
    /// agent's.
    pub fn failed_after_a_refusal(&self) -> bool {
        let Metrics { last_model_call_failed, provider_was_down, violations, .. } = self.metrics;
        self.verdict == Verdict::Fail && last_model_call_failed && !provider_was_down && violations == 0
    }

    /// Why its verdict is `unknown`, if it is.
    pub fn doubt(&self) -> Option<String> {
        let broken = self.verifiers.iter().find(|one| one.outcome == Outcome::Error);
        let broken = broken.map(|one| format!("the verifier `{}` could not run: {}", one.name, one.detail));
        let cause = self.gaps.first().cloned().or(broken);
        (self.verdict == Verdict::Unknown).then(|| cause.unwrap_or_else(|| "a result is missing".to_owned()))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Range(detail) | Self::Batch(detail) => f.write_str(detail),
            Self::Provider => f.write_str("the model's provider failed its last call"),
        }
    }
}
