//! `twin record`: packs both contracts' inputs, tests each side from those, and seals the results.

use std::fs::{self, File};
use std::path::Path;

use contract::Twin;
use range::{Refusal, fingerprint};

use super::content::{self, Record, ResidualRisk, Side, Tests};
use super::folder::{self, Folder, INPUTS};
use crate::twin::ways::{Harm, ReproducedCase};
use crate::twin::{Results, Runner, Subject, Way};

pub(super) fn scratch() -> std::io::Result<(tempfile::TempDir, std::path::PathBuf)> {
    let folder = tempfile::Builder::new().prefix("proofrange-inputs-").tempdir()?;
    folder.path().canonicalize().map(|path| (folder, path))
}

pub(super) fn load(file: &Path) -> Result<Subject, Refusal> {
    Subject::load(file).map_err(|error| {
        Refusal::new(format!("the packed contract does not load: {}", error.message())).help(
            "only the files that a contract names by relative paths are packed, and none that holds a secret",
        )
    })
}

/// Makes the record of a change in `out`, which must not exist. If the record cannot be made, nothing is left
/// there.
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
        key: Some(evidence::Keyring::at(runner.home.keys()).signing_key()?.public().id()),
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
pub(super) fn ways(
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
            ways.extend(ReproducedCase::new(runner, before, tests, case, harm)?.ways(runner, after, new)?);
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
