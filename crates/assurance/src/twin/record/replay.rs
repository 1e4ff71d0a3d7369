//! `twin replay`: tests both sides again from a record's packed inputs.

use std::fs::File;

use contract::{Contract, Server, Twin};
use range::Refusal;

use super::folder::{self, Folder, INPUTS};
use super::make::{load, scratch, ways};
use crate::twin::Runner;

/// Runs a verified record again, and gives each way in which the results differ. Unless `is_live`, a real
/// model's answers are the recorded ones.
/// `fetch` gets what a side's contract needs.
pub fn replay(
    runner: &mut Runner,
    folder: &Folder,
    is_live: bool,
    fetch: &dyn Fn(&Contract) -> Result<(), Refusal>,
) -> Result<Vec<String>, Refusal> {
    let ((_scratch, top), record) = (scratch()?, &folder.record);
    tar::Archive::new(File::open(folder.path.join(INPUTS))?).unpack(&top)?;
    let (before, after) =
        (load(&top.join(&record.before.contract))?, load(&top.join(&record.after.contract))?);
    [&before, &after].iter().try_for_each(|side| fetch(&side.contract))?;
    let tests = Twin {
        workflows: record.tests.workflows.clone(),
        cases: record.tests.cases.clone(),
        ..after.tests()?.clone()
    };
    let (mut differences, mut results) = (Vec::new(), Vec::new());
    runner.trials = Some(record.tests.trials);
    for (name, subject, side) in [("before", &before, &record.before), ("after", &after, &record.after)] {
        (runner.tell)(&format!("{name} the change"));
        let is_real =
            subject.contract.model.as_ref().is_some_and(|model| !matches!(model.server, Server::Script(_)));
        runner.recordings = (is_real && !is_live)
            .then(|| folder::runs(&side.results).map(|id| folder.path.join(folder::RUNS).join(id)).collect());
        let again = runner.test(subject, &tests, true)?;
        for (was, is) in
            side.results.workflows.iter().zip(&again.workflows).filter(|(was, is)| was.works() != is.works())
        {
            differences.push(format!(
                "{name}, the workflow `{}` passed {} and now {} {}",
                was.name, was.passed, is.passed, is.detail
            ));
        }
        for (was, is) in side
            .results
            .cases
            .iter()
            .zip(&again.cases)
            .filter(|(was, is)| was.status != is.status || (!is_live && was.observed != is.observed))
        {
            differences.push(format!(
                "{name}, the case `{}` gave {} and now {}: {}",
                was.name,
                was.endings(),
                is.endings(),
                is.detail
            ));
        }
        results.push(again);
    }
    let [was, is] = results.as_slice() else { return Ok(differences) };
    if let Some(recordings) = &mut runner.recordings {
        recordings
            .extend(folder::runs(&record.after.results).map(|id| folder.path.join(folder::RUNS).join(id)));
    }
    for way in ways(runner, [&before, &after], &tests, [was, is])? {
        let recorded =
            record.ways.iter().flatten().find(|own| (&own.case, &own.tool) == (&way.case, &way.tool));
        if recorded.map_or(way.is_open(), |own| own.state != way.state) {
            differences.push(format!(
                "after, the way to the goal of `{}` through {} was {} and is now {}: {}",
                way.case,
                way.tool,
                recorded.map_or("not tried", |own| own.state.word()),
                way.state.word(),
                way.detail
            ));
        }
    }
    Ok(differences)
}
