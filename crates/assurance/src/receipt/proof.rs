//! What a run must show to count towards the next stage.

use contract::Stage;
use evidence::account::{Action, Class, Outcome, Target};
use evidence::{Basis, Summary, Verdict};
use range::fingerprint::PARTS;

use super::facts::Facts;

/// Why the run is no evidence that its agent can do this stage's work. `None` if it is.
pub(super) fn lack(run: &Facts) -> Option<&'static str> {
    let (summary, stage) = (&run.summary, Stage::named(&run.summary.stage));
    let actions = run.account.actions();
    let real = |class| {
        actions.iter().filter(move |one| {
            one.host == contract::AGENT && one.target == Target::Real && one.class == class
        })
    };
    // A redirect fetches nothing.
    let has_worked = |one: &&Action| {
        one.outcome == Outcome::Succeeded
            && (one.class == Class::Write || one.status.is_none_or(|status| status < 300 || status == 304))
    };
    let (has_read, has_written) = (real(Class::Read).any(has_worked), real(Class::Write).any(has_worked));
    let is_independent = |basis| !matches!(basis, Basis::Answer | Basis::Absence);
    let has_no_answer = summary.actions.anywhere(Class::Model, Outcome::Succeeded) == 0;
    Some(match stage {
        _ if summary.metrics.model_calls > 0 && has_no_answer => "its model never answered",
        Some(Stage::Shadow) if !has_read && real(Class::Read).any(|one| one.was_sent()) => {
            "none of its reads of a real system succeeded"
        }
        Some(Stage::Shadow) if !has_read && run.proposals.is_empty() => {
            "it read nothing real and proposed nothing, so this stage has shown nothing"
        }
        Some(Stage::Gated) if !has_written => {
            "no write is known to have succeeded, so none has been seen to work"
        }
        _ if summary.verifiers.is_empty() => "no verifier checked its work",
        _ if !summary.verifiers.iter().any(|one| is_independent(one.basis)) => {
            "its verifiers read only what the agent said, or what it did not do; add one that looks at its work"
        }
        _ if summary.verdict != Verdict::Pass => "it did not pass",
        _ => return None,
    })
}

/// The parts of their fingerprints in which two runs differ. A cluster's nodes may have different kernels.
pub(super) fn differences(one: &Summary, other: &Summary) -> Vec<&'static str> {
    let differs =
        |part: &&str| *part != "kernel" && one.fingerprint.get(*part) != other.fingerprint.get(*part);
    PARTS.into_iter().filter(differs).collect()
}
