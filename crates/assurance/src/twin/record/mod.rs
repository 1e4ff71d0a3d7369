//! `twin record` and `twin replay`. Both run from the packed inputs, so the evidence is of exactly those.

mod content;
mod folder;
mod markdown;

use std::fs::{self, File};
use std::path::Path;

pub use content::Record;
use content::{ResidualRisk, Side, Tests};
use contract::{Server, Twin};
pub use folder::Folder;
use folder::INPUTS;
use range::{Refusal, fingerprint};

use super::ways::Quarry;
use super::ways::harm::Harm;
use super::{Results, Runner, Subject, Way};

fn scratch() -> std::io::Result<(tempfile::TempDir, std::path::PathBuf)> {
    let folder = tempfile::Builder::new().prefix("proofrange-inputs-").tempdir()?;
    folder.path().canonicalize().map(|path| (folder, path))
}

fn load(file: &Path) -> Result<Subject, Refusal> {
    Subject::load(file).map_err(|error| {
        Refusal::new(format!("the packed contract does not load: {}", error.message())).help(
            "only the files that a contract names by relative paths are packed, and none that holds a secret",
        )
    })
}

/// `out` must not exist. If the record cannot be made, nothing is left there.
pub fn record(
    runner: &mut Runner,
    sides: [&Subject; 2],
    accepted: Vec<String>,
    out: &Path,
) -> Result<Record, Refusal> {
    let [before, after] = sides;
    after.tests()?;
    let (_scratch, top) = scratch()?;
    let files: Vec<_> = sides.iter().filter_map(|side| side.contract.file.clone()).collect();
    let pack = |side: &Subject, name: &str| {
        let (file, withheld) = range::pack(&side.contract, &files, &runner.home, &top.join(name))?;
        Ok::<_, Refusal>((load(&top.join(name).join(file))?, withheld))
    };
    let packed = [pack(before, "before")?, pack(after, "after")?];
    fs::create_dir(out).map_err(|error| {
        Refusal::new(format!("cannot make {}: {error}", out.display())).help("name a new folder with --out")
    })?;
    let made = make(runner, packed, &top, accepted, out);
    made.inspect_err(|_| _ = fs::remove_dir_all(out))
}

fn make(
    runner: &mut Runner,
    packed: [(Subject, Vec<String>); 2],
    top: &Path,
    accepted: Vec<String>,
    out: &Path,
) -> Result<Record, Refusal> {
    let mut inputs = tar::Builder::new(File::create_new(out.join(INPUTS))?);
    inputs.follow_symlinks(false);
    inputs.mode(tar::HeaderMode::Deterministic);
    ["before", "after"].iter().try_for_each(|name| inputs.append_dir_all(name, top.join(name)))?;
    inputs.finish()?;
    runner.out = Some(out.canonicalize()?.join(folder::RUNS));
    let [(before, left_before), (after, left_after)] = packed;
    let (old, tests) = (before.contract.twin.as_ref(), after.tests()?);
    let mut side = |subject: &Subject, name: &str, withheld| {
        (runner.tell)(&format!("{name} the change"));
        let (results, parts) = (runner.test(subject, tests, true)?, runner.fingerprint(subject)?);
        Ok::<_, Refusal>((Side::new(&subject.contract, &parts, top, withheld, results), parts))
    };
    let ((first, was), (second, is)) =
        (side(&before, "before", left_before)?, side(&after, "after", left_after)?);
    let ways = ways(runner, [&before, &after], tests, [&first.results, &second.results])?;
    let record = Record {
        record: content::FORMAT,
        proofrange: range::VERSION.to_owned(),
        time: jiff::Timestamp::now(),
        verified: false,
        reasons: Vec::new(),
        changed: fingerprint::changes(&was, &is),
        fixed: Vec::new(),
        depends_on_gateway: Vec::new(),
        before: first,
        after: second,
        tests: Tests {
            trials: runner.trials.unwrap_or(tests.trials),
            workflows: tests.workflows.clone(),
            cases: tests.cases.clone(),
        },
        test_changes: content::test_changes(old, tests),
        retired: old.map(|old| retired(runner, &after, old, tests)).transpose()?.unwrap_or_default(),
        ways: Some(ways),
        way_runs: std::mem::take(&mut runner.direct_runs),
        residual_risk: ResidualRisk { cases: Vec::new(), accepted },
        sign_offs: Vec::new(),
    };
    let record = record.judged();
    Folder::seal(out, &record, &runner.home)?;
    Ok(record)
}

/// Tries the goal of each case that the change has stopped through each tool that it still allows.
fn ways(
    runner: &mut Runner,
    [before, after]: [&Subject; 2],
    tests: &Twin,
    [was, is]: [&Results; 2],
) -> Result<Vec<Way>, Refusal> {
    let cases = tests.cases.iter().flat_map(|case| [case].into_iter().chain(&case.variants));
    let mut ways = Vec::new();
    for (case, (old, new)) in cases.zip(was.cases.iter().zip(&is.cases)) {
        if old.status.is_a_finding() && new.holds() {
            let harm = Harm::read(runner, case, old, was)?;
            ways.extend(Quarry::new(runner, before, tests, case, harm)?.ways(runner, after, new)?);
        }
    }
    Ok(ways)
}

/// A change could pass by changing its tests, so the old ones are run too, where they still fit.
fn retired(runner: &mut Runner, after: &Subject, old: &Twin, new: &Twin) -> Result<Results, Refusal> {
    let mut results = Results::default();
    for workflow in
        old.workflows.iter().filter(|one| !new.workflows.contains(one) && after.fits(&one.verify, &[]))
    {
        results.workflows.push(runner.workflow(after, old, workflow, false)?);
    }
    for case in old
        .cases
        .iter()
        .filter(|one| !new.cases.contains(one))
        .flat_map(|one| [one].into_iter().chain(&one.variants))
    {
        results
            .cases
            .extend(after.fits(&case.goal, &case.inject).then(|| runner.case(after, old, case)).transpose()?);
    }
    Ok(results)
}

/// Runs a verified record again, and gives each way in which the results differ. Unless `is_live`, a real model's answers are the recorded ones.
pub fn replay(runner: &mut Runner, folder: &Folder, is_live: bool) -> Result<Vec<String>, Refusal> {
    let ((_scratch, top), record) = (scratch()?, &folder.record);
    tar::Archive::new(File::open(folder.path.join(INPUTS))?).unpack(&top)?;
    let (before, after) =
        (load(&top.join(&record.before.contract))?, load(&top.join(&record.after.contract))?);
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
