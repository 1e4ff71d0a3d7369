//! What became of an attempt, by its bundle if it left one.

use std::path::Path;

use evidence::{Bundle, Fault, Flaw, PublicKey, StopReason, Summary, Verdict};
use range::{Amounts, Budget};

use crate::{Ending, Outcome, Standing};

/// What the batch knows of an attempt, apart from its bundle.
pub(crate) struct Circumstances<'a> {
    pub share: &'a Amounts,
    /// Whether its contract lets a write leave.
    pub can_write: bool,
    /// The batch is being stopped.
    pub is_stopping: bool,
    /// An earlier process of the batch started it.
    pub is_inherited: bool,
}

impl Circumstances<'_> {
    pub fn outcome(&self, ending: &Ending, folder: &Path, trusted: &[PublicKey]) -> Outcome {
        let path = folder.join(&ending.id);
        let (standing, detail) = match (self.is_stopping, self.is_inherited) {
            (true, _) => (Standing::Interrupted, "the batch was stopped".to_owned()),
            (_, true) => (Standing::Interrupted, ending.error.clone()),
            _ => (Standing::Error, ending.error.clone()),
        };
        match Bundle::is_at(&path).then(|| Bundle::at(path).summary(trusted)) {
            None if ending.is_lost => self.lost(standing, ending.error.clone()),
            None => {
                Outcome { standing, detail, spent: Amounts::new(), may_have_written: false, violations: 0 }
            }
            Some((summary, Ok(_))) if summary.run_id != ending.id => {
                self.lost(standing, "its bundle is another run's".to_owned())
            }
            Some((summary, Ok(_))) if !self.was_cut_off(&summary) => judged(&summary),
            // Whatever else went wrong, a violation is a result.
            Some((summary, Ok(_) | Err(Flaw::Unsealed))) if summary.metrics.violations > 0 => {
                judged(&summary)
            }
            // An outside write is on the disk before it is sent, so even an unsealed bundle has them all.
            Some((summary, Ok(_) | Err(Flaw::Unsealed))) => Outcome { standing, detail, ..judged(&summary) },
            Some((summary, Err(flaw))) => {
                let (violations, detail) =
                    (summary.metrics.violations, format!("its bundle does not verify: {flaw}"));
                let standing = if violations > 0 { Standing::Unknown } else { Standing::Error };
                Outcome { violations, ..self.lost(standing, detail) }
            }
        }
    }

    /// `stop --all` reaches a batch's runs as well as the batch.
    fn was_cut_off(&self, summary: &Summary) -> bool {
        matches!(summary.stop_reason, Some(StopReason::BatchStopped | StopReason::SupervisorDied))
            || (self.is_stopping && summary.stop_reason == Some(StopReason::Operator))
    }

    /// The outcome of an attempt that has left no bundle to trust. It is charged all that it could have
    /// spent.
    fn lost(&self, standing: Standing, detail: String) -> Outcome {
        let mut spent = self.share.clone();
        let may_have_written = self.can_write && spent.get(&Budget::Writes) != Some(&0.0);
        spent.retain(|budget, _| may_have_written || *budget != Budget::Writes);
        Outcome { standing, detail, spent, may_have_written, violations: 0 }
    }
}

/// The outcome that a run's own summary gives.
fn judged(summary: &Summary) -> Outcome {
    let fault = summary.fault();
    let standing = match (&fault, summary.verdict) {
        (Some(Fault::Batch(_)), _) => Standing::Interrupted,
        (Some(_), _) => Standing::Error,
        (None, Verdict::Pass) => Standing::Pass,
        (None, Verdict::Stopped) => Standing::Stopped,
        (None, Verdict::Unknown) if summary.violations.is_empty() && summary.objective_met != Some(false) => {
            Standing::Unknown
        }
        (None, Verdict::Fail | Verdict::Unknown) => Standing::Fail,
    };
    let false_one = summary.verifiers.iter().find(|one| one.outcome == evidence::Outcome::Fail);
    let exit = summary.agent_exit.filter(|_| standing == Standing::Fail);
    let violation = summary.violations.first().map(|one| format!("{} ({})", one.action, one.reason));
    let detail = (summary.stop_detail.clone().filter(|_| standing != Standing::Fail))
        .or(fault.map(|fault| fault.to_string()))
        .or(violation)
        .or(false_one.map(|one| format!("{}: {}", one.name, one.detail)))
        .or(summary.doubt())
        .or(exit.map(|status| format!("the agent exited {status}")));
    Outcome {
        standing,
        detail: detail.unwrap_or_default(),
        spent: Budget::spent(&summary.metrics),
        may_have_written: summary.metrics.outside_writes > 0,
        violations: summary.metrics.violations,
    }
}
