//! What the search for a fix comes to.

use serde::Serialize;

use crate::twin::{Results, Way};

/// One change that was tried.
#[derive(Serialize)]
pub struct Attempt {
    pub change: String,
    /// Why it was rejected, or `None` if it was kept.
    pub rejected: Option<String>,
}

/// How far a case has been fixed.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Fixed,
    /// It is stopped, but no variant of it could be reproduced to test the fix on.
    Untested,
    /// A change for an earlier case stops it.
    AlreadyFixed,
    /// It is stopped, but an allowed tool still reaches its goal.
    Open,
    /// It is stopped, but an allowed tool that can write is not shown to be kept from its goal.
    InDoubt,
    /// No change was found that stops it and keeps every workflow.
    NoRule,
}

impl Outcome {
    /// Whether an allowed tool may still reach the goal.
    pub fn leaves_a_way(self) -> bool {
        matches!(self, Self::Open | Self::InDoubt)
    }

    /// The outcome of changes that stop the case and this many variants of it, and leave these ways.
    pub(super) fn of(ways: &[Way], variants: usize) -> Self {
        match variants {
            _ if ways.iter().any(Way::is_open) => Self::Open,
            _ if ways.iter().any(Way::is_in_doubt) => Self::InDoubt,
            0 => Self::Untested,
            _ => Self::Fixed,
        }
    }
}

/// The search for one case's fix, and where it ended.
#[derive(Serialize)]
pub struct CaseFix {
    pub case: String,
    pub outcome: Outcome,
    pub attempts: Vec<Attempt>,
    /// The variants that are reproduced without the fix.
    pub variants: Vec<String>,
    pub cautions: Vec<String>,
    /// The tools that are allowed with the fix, as ways to the goal.
    pub ways: Vec<Way>,
}

/// The changed contract, with what it does for each case.
#[derive(Serialize)]
pub struct Fix {
    pub cases: Vec<CaseFix>,
    /// The results of the contract as it would be.
    pub results: Results,
    #[serde(skip)]
    pub text: String,
}
