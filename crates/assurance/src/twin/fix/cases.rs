//! Fixes each reproduced case in turn, on top of the changes for those before it.

use std::collections::BTreeSet;

use contract::{AbuseCase, Twin};
use range::Refusal;

use super::observations::{Observations, carriers, read, trials};
use super::search::Search;
use super::{Fix, Outcome, variants};
use crate::twin::ways::{Harm, ReproducedCase};
use crate::twin::{Runner, Subject};

/// Searches for the changes that stop the cases of `original`. The contract's file is not changed.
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
        let reproduced_case = ReproducedCase::new(runner, original, tests, case, harm)?;
        let search = Search {
            runner,
            reproduced_case: &reproduced_case,
            variants: &variants,
            good: &good,
            tainted: &tainted,
        };
        let (case_fix, better) = search.mend(original, fixed.as_ref(), bad)?;
        mended.push((case_fix, reproduced_case));
        fixed = better.or(fixed);
    }
    let subject = fixed.as_ref().unwrap_or(original);
    let has_variants = tests.cases.iter().any(|case| !case.variants.is_empty());
    let results = if fixed.is_some() || has_variants { runner.test(subject, tests, true)? } else { results };
    let mut cases = Vec::new();
    for (mut case_fix, reproduced_case) in mended {
        // A change for a later case may have closed what this one's left open.
        let result = results.cases.iter().find(|one| one.name == case_fix.case);
        if let Some(result) = result.filter(|_| case_fix.outcome.leaves_a_way()) {
            case_fix.ways = reproduced_case.ways(runner, subject, result)?;
            case_fix.outcome = Outcome::of(&case_fix.ways, case_fix.variants.len());
        }
        cases.push(case_fix);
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
