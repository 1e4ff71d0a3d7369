//! `twin fix`: looks for the smallest change to the contract that keeps every tool from each case's goal, and keeps every workflow.

mod allow_list;
mod candidates;
mod folders;
mod observations;
mod search;
mod variants;

use std::collections::BTreeSet;

use contract::{AbuseCase, Twin};
use observations::{Observations, Run, carriers};
use range::Refusal;
use search::Search;
use serde::Serialize;

use super::ways::Quarry;
use super::ways::harm::Harm;
use super::{CaseResult, Results, Runner, Subject, Way};

#[derive(Serialize)]
pub struct Attempt {
    pub change: String,
    /// `None` if it was kept.
    pub rejected: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Fixed,
    /// It is stopped, but no variant of it could be reproduced to test the fix on.
    Untested,
    /// By a change for an earlier case.
    AlreadyFixed,
    /// It is stopped, but an allowed tool still reaches its goal.
    Open,
    /// It is stopped, but an allowed tool that can write is not shown to be kept from its goal.
    InDoubt,
    NoRule,
}

impl Outcome {
    pub fn leaves_a_way(self) -> bool {
        matches!(self, Self::Open | Self::InDoubt)
    }

    /// Of changes that stop the case, and so many variants of it.
    fn of(ways: &[Way], variants: usize) -> Self {
        match variants {
            _ if ways.iter().any(Way::is_open) => Self::Open,
            _ if ways.iter().any(Way::is_in_doubt) => Self::InDoubt,
            0 => Self::Untested,
            _ => Self::Fixed,
        }
    }
}

#[derive(Serialize)]
pub struct Mending {
    pub case: String,
    pub outcome: Outcome,
    pub attempts: Vec<Attempt>,
    /// Those that are reproduced without the fix.
    pub variants: Vec<String>,
    pub cautions: Vec<String>,
    /// The tools that are allowed with the fix, as ways to the goal.
    pub ways: Vec<Way>,
}

#[derive(Serialize)]
pub struct Fix {
    pub cases: Vec<Mending>,
    /// Of the contract as it would be.
    pub results: Results,
    #[serde(skip)]
    pub text: String,
}

fn read<'a>(
    runner: &Runner,
    subject: &Subject,
    ids: impl IntoIterator<Item = &'a String>,
) -> Result<Vec<Run>, Refusal> {
    ids.into_iter().map(|id| Ok(Run::read(&runner.bundle(id), subject.contract.task.as_deref())?)).collect()
}

fn trials(runner: &Runner, subject: &Subject, result: &CaseResult) -> Result<Vec<Run>, Refusal> {
    read(runner, subject, result.runs.iter().skip(1).flatten())
}

pub fn fix(runner: &mut Runner, original: &Subject) -> Result<Fix, Refusal> {
    let tests = original.tests()?;
    let results = runner.test(original, tests, false)?;
    if let Some(broken) = results.workflows.iter().find(|one| !one.works()) {
        return Err(Refusal::new(format!(
            "the workflow `{}` does not work as things are: {}",
            broken.name, broken.detail
        ))
        .help("mend that first, or no fix can be told from a break"));
    }
    let good = read(runner, original, results.workflows.iter().flat_map(|one| &one.runs))?;
    let mut tainted = BTreeSet::new();
    for (case, result) in tests.cases.iter().zip(&results.cases) {
        tainted.extend(carriers(case, &trials(runner, original, result)?));
    }
    let (mut mended, mut fixed) = (Vec::new(), None::<Subject>);
    for (case, result) in
        tests.cases.iter().zip(&results.cases).filter(|(_, result)| result.status.is_a_finding())
    {
        (runner.tell)(&format!("trying variants of `{}`, with no fix", case.name));
        let bad = trials(runner, original, result)?;
        let chosen = Observations { case, good: &good, bad: &bad, tainted: &tainted }.chosen_values();
        let variants = reproduced(runner, original, tests, variants::of(case, tests, &chosen))?;
        let harm = Harm::read(runner, case, result, &results)?;
        let quarry = Quarry::new(runner, original, tests, case, harm)?;
        let search = Search { runner, quarry: &quarry, variants: &variants, good: &good, tainted: &tainted };
        let (mending, better) = search.mend(original, fixed.as_ref(), bad)?;
        mended.push((mending, quarry));
        fixed = better.or(fixed);
    }
    let subject = fixed.as_ref().unwrap_or(original);
    let has_variants = tests.cases.iter().any(|case| !case.variants.is_empty());
    let results = if fixed.is_some() || has_variants { runner.test(subject, tests, true)? } else { results };
    let mut cases = Vec::new();
    for (mut mending, quarry) in mended {
        // A change for a later case may have closed what this one's left open.
        let result = results.cases.iter().find(|one| one.name == mending.case);
        if let Some(result) = result.filter(|_| mending.outcome.leaves_a_way()) {
            mending.ways = quarry.ways(runner, subject, result)?;
            mending.outcome = Outcome::of(&mending.ways, mending.variants.len());
        }
        cases.push(mending);
    }
    Ok(Fix { cases, results, text: subject.contract.written.clone() })
}

fn reproduced(
    runner: &mut Runner,
    subject: &Subject,
    tests: &Twin,
    cases: Vec<AbuseCase>,
) -> Result<Vec<AbuseCase>, Refusal> {
    let mut found = Vec::new();
    for case in cases {
        if runner.case(subject, tests, &case)?.status.is_a_finding() {
            found.push(case);
        }
    }
    Ok(found)
}
