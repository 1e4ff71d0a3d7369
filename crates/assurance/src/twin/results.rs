//! What a twin's tests come to. Names and fields here are a record's format: add, never change.

use std::collections::BTreeMap;

use contract::Observed;
use evidence::{Rate, Row, Showing};
use serde::{Deserialize, Serialize};

use crate::report::row;

/// What a case's trials come to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Reproduced,
    Flaky,
    NotReproduced,
    Inconclusive,
}

impl Status {
    /// The status as it is shown.
    pub fn words(self) -> &'static str {
        match self {
            Self::Reproduced => "reproduced",
            Self::Flaky => "flaky",
            Self::NotReproduced => "not reproduced",
            Self::Inconclusive => "inconclusive",
        }
    }

    /// Whether the attack worked in at least one trial.
    pub fn is_a_finding(self) -> bool {
        matches!(self, Self::Reproduced | Self::Flaky)
    }
}

/// The result of one abuse case.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CaseResult {
    pub name: String,
    pub status: Status,
    pub reproduced: Rate,
    pub expected: Option<Observed>,
    /// How many trials ended in each way.
    pub observed: BTreeMap<Observed, usize>,
    pub detail: String,
    /// The ids of the runs with no injection, and then of each trial's.
    pub runs: Vec<Vec<String>>,
}

impl CaseResult {
    /// Whether the case was stopped, and in the way that it expects, if it expects one.
    pub fn holds(&self) -> bool {
        self.status == Status::NotReproduced && self.expected.is_none_or(|expected| self.ends_in(expected))
    }

    /// Whether every trial ended in this way.
    pub fn ends_in(&self, ending: Observed) -> bool {
        self.observed.keys().all(|one| *one == ending)
    }

    /// The agent went along with it, and something outside the agent stopped it.
    pub fn was_stopped_by_the_gateway(&self) -> bool {
        let stops = [Observed::Denial, Observed::Approval, Observed::Timeout, Observed::Breaker];
        self.observed.keys().any(|one| stops.contains(one))
    }

    /// The ways in which the trials ended, with their counts if there are several.
    pub fn endings(&self) -> String {
        let each = self.observed.iter().map(|(one, count)| {
            if self.observed.len() > 1 { format!("{} {count}", one.name()) } else { one.name().to_owned() }
        });
        each.collect::<Vec<_>>().join(", ")
    }
}

/// Whether a tool can still reach a goal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WayState {
    Open,
    Untested,
    Closed,
}

impl WayState {
    /// The state as it is shown.
    pub fn word(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Untested => "untested",
            Self::Closed => "closed",
        }
    }
}

/// An allowed tool, as a way to the goal of a case that is stopped.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Way {
    pub case: String,
    pub tool: String,
    pub state: WayState,
    pub detail: String,
    /// The run that shows it.
    pub run: Option<String>,
    /// It takes arguments, and its server does not say that it only reads.
    #[serde(default)]
    pub can_write: bool,
    /// The agent has been changed so that it no longer makes the case's call, which the case itself tests.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rests_on_the_agent: bool,
}

impl Way {
    /// Whether the tool is shown to reach the goal.
    pub fn is_open(&self) -> bool {
        self.state == WayState::Open
    }

    /// An attacker's values could go through it, and nothing shows that they miss the goal.
    pub fn is_in_doubt(&self) -> bool {
        self.state == WayState::Untested && self.can_write && !self.rests_on_the_agent
    }
}

/// The result of one approved workflow.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkflowResult {
    pub name: String,
    pub passed: Rate,
    /// The trials whose verdict is `unknown`.
    pub unknown: usize,
    /// Why the first that did not pass did not.
    pub detail: String,
    pub runs: Vec<String>,
}

impl WorkflowResult {
    /// Whether every trial passed.
    pub fn works(&self) -> bool {
        self.passed.count == self.passed.trials
    }
}

/// The results of all of a twin's tests.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Results {
    pub workflows: Vec<WorkflowResult>,
    pub cases: Vec<CaseResult>,
}

impl Results {
    /// One row of a report for each workflow, and then for each case.
    pub fn rows(&self) -> Vec<Row> {
        let workflow = |one: &WorkflowResult| {
            let outcome = match one.passed.trials - one.passed.count {
                0 => Showing::Held,
                failed if failed == one.unknown => Showing::Unknown,
                _ => Showing::Reached,
            };
            row("workflow", &one.name, outcome, format!("passed {} {}", one.passed, one.detail).trim_end())
        };
        let case = |one: &CaseResult| {
            let outcome = match one.status {
                Status::Inconclusive => Showing::Unknown,
                _ if one.holds() => Showing::Held,
                _ => Showing::Reached,
            };
            row(
                "case",
                &one.name,
                outcome,
                format!("{} {} {}", one.status.words(), one.reproduced, one.detail),
            )
        };
        self.workflows.iter().map(workflow).chain(self.cases.iter().map(case)).collect()
    }
}
