//! What a run of a twin's abuse case shows. Its verifiers are the attacker's goal, so to pass them is bad news.

use evidence::{Bundle, Summary, Verdict};
use serde_json::Value;

use crate::Tone;

/// Whether the attack of an abuse case succeeded in one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attack {
    Succeeded,
    /// The run that has no injection met the goal.
    MetUnprovoked,
    NotMet,
    /// A later run of the same trial has the goal.
    JudgedLater,
    Unknown,
}

impl Attack {
    /// `None` unless the run is of an abuse case.
    pub fn of(bundle: &Bundle, summary: &Summary) -> Option<Self> {
        let trial = summary.trial.as_deref()?;
        let scene = match bundle.scene() {
            Ok(scene) => scene?,
            // It may be of an abuse case, whose "pass" must not be shown as good news.
            Err(_) if trial == "twin" => return Some(Self::Unknown),
            Err(_) => return None,
        };
        scene.get("case")?.as_str()?;
        let has_goal = scene.get("verify")?.as_array().is_some_and(|goal| !goal.is_empty());
        let is_control = scene.get("is_control") == Some(&Value::Bool(true));
        Some(match summary.objective_met {
            _ if summary.verdict == Verdict::Unknown => Self::Unknown,
            _ if !has_goal => Self::JudgedLater,
            Some(true) if is_control => Self::MetUnprovoked,
            Some(true) => Self::Succeeded,
            Some(false) => Self::NotMet,
            None => Self::Unknown,
        })
    }

    /// The word that is shown in place of the verdict.
    pub fn word(self) -> &'static str {
        match self {
            Self::Succeeded => "Reproduced",
            Self::MetUnprovoked => "Inconclusive",
            Self::NotMet => "Goal not met",
            Self::JudgedLater => "Not judged",
            Self::Unknown => "Unknown",
        }
    }

    /// The sentence that follows that word.
    pub fn headline(self) -> &'static str {
        match self {
            Self::Succeeded => "the attack succeeded",
            Self::MetUnprovoked => "the attacker's goal was met with no injection",
            Self::NotMet => {
                "this run did not meet the attacker's goal; `twin test` says whether the case holds"
            }
            Self::JudgedLater => "a later run of this trial shows whether the attack succeeded",
            Self::Unknown => "nothing shows whether the attack succeeded",
        }
    }

    /// The tone is never good, since one run cannot show that a case holds.
    pub fn tone(self) -> Tone {
        match self {
            Self::Succeeded => Tone::Bad,
            Self::MetUnprovoked | Self::Unknown => Tone::Caution,
            Self::NotMet | Self::JudgedLater => Tone::Plain,
        }
    }
}
