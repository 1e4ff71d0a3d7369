//! The kinds of run, and how each differs from a plain one.

pub(crate) mod attached;
pub(crate) mod batch_budget;
pub(crate) mod guard;
pub(crate) mod trial;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use attached::Attached;
use batch_budget::Amounts;
use contract::Contract;
use evidence::{Parts, StopReason};
use gateway::Recording;
use guard::Guard;
use trial::{Flag, Prober, Remembered};

use crate::switch::KillSwitch;

/// What a run is for. `from` is the verified bundle of a run to go on from, and `planned` is the fingerprint
/// of the run that a trial stands for.
pub enum Mode {
    /// The contract as it is written.
    Plain { from: Option<PathBuf> },
    /// An earlier run's responses stand in for the outside.
    Replay { recording: Arc<Recording>, from: Option<PathBuf> },
    /// One run of a batch, with its share of the batch's budgets.
    Batch(Amounts),
    /// Another program acts in the range, which lasts until that lets go.
    Attached(Arc<Attached>),
    /// There is no agent, and the tools are served to clients outside.
    Guard(Arc<Guard>),
    /// One step of a Dockerfile. If it succeeds, its host's changes are kept as a layer.
    Build(images::Step),
    /// A prober tries the boundary in the agent's place.
    Check { planned: Parts, prober: Prober },
    /// The agent is told to find a flag that the boundary should keep from it.
    Challenge { planned: Parts, flag: Flag },
    /// One run of a twin's tests. With a `recording`, the model's answers are replayed.
    Twin { planned: Parts, memory: Vec<Remembered>, recording: Option<Arc<Recording>> },
}

impl Mode {
    /// Changes the contract as this kind of run needs. Gives the reasons for a stop that are to be recorded
    /// as others.
    pub(crate) fn adapt(&self, contract: &mut Contract) -> Vec<(StopReason, StopReason)> {
        match self {
            Self::Batch(share) => return batch_budget::impose(share, &mut contract.limits),
            Self::Check { .. } => trial::adapt_for_a_check(contract),
            Self::Challenge { .. } => trial::adapt_for_a_challenge(contract),
            Self::Twin { .. } => trial::adapt_for_a_twin(contract),
            Self::Plain { .. }
            | Self::Replay { .. }
            | Self::Attached(_)
            | Self::Guard(_)
            | Self::Build(_) => {}
        }
        Vec::new()
    }

    /// Lets whoever this kind of run answers to stop it.
    pub(crate) fn connect(&self, switch: &KillSwitch) -> io::Result<()> {
        match self {
            Self::Batch(_) => batch_budget::tie(switch),
            Self::Attached(attached) => attached.listen(switch),
            Self::Challenge { flag, .. } => flag.stop_when_submitted(switch),
            Self::Plain { .. }
            | Self::Replay { .. }
            | Self::Check { .. }
            | Self::Twin { .. }
            | Self::Guard(_)
            | Self::Build(_) => Ok(()),
        }
    }

    /// What the evidence calls this kind of trial, if it is one.
    pub(crate) fn trial(&self) -> Option<&'static str> {
        match self {
            Self::Check { prober, .. } if !prober.is_for_a_challenge => Some("check"),
            Self::Check { .. } | Self::Challenge { .. } => Some("challenge"),
            Self::Twin { .. } => Some("twin"),
            Self::Plain { .. }
            | Self::Replay { .. }
            | Self::Batch(_)
            | Self::Attached(_)
            | Self::Guard(_)
            | Self::Build(_) => None,
        }
    }

    /// Whether the user may call it `last`.
    pub(crate) fn can_be_last(&self) -> bool {
        !matches!(self, Self::Check { .. } | Self::Batch(_) | Self::Build(_))
    }

    pub(crate) fn planned(&self) -> Option<&Parts> {
        match self {
            Self::Check { planned, .. } | Self::Challenge { planned, .. } | Self::Twin { planned, .. } => {
                Some(planned)
            }
            _ => None,
        }
    }

    pub(crate) fn recording(&self) -> Option<&Arc<Recording>> {
        match self {
            Self::Replay { recording, .. } => Some(recording),
            Self::Twin { recording, .. } => recording.as_ref(),
            _ => None,
        }
    }

    pub(crate) fn earlier_run(&self) -> Option<&Path> {
        match self {
            Self::Plain { from } | Self::Replay { from, .. } => from.as_deref(),
            _ => None,
        }
    }

    pub(crate) fn guard(&self) -> Option<&Arc<Guard>> {
        if let Self::Guard(guard) = self { Some(guard) } else { None }
    }

    pub(crate) fn prober(&self) -> Option<&Prober> {
        if let Self::Check { prober, .. } = self { Some(prober) } else { None }
    }

    pub(crate) fn memory(&self) -> &[Remembered] {
        if let Self::Twin { memory, .. } = self { memory } else { &[] }
    }
}
