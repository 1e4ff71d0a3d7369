//! `gate`: is there trusted, unexpired, clean evidence for exactly this configuration?

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use contract::{ChallengeKind, Contract, Overrides, Requirements, Stage, show_duration};
use control::Home;
use evidence::Showing::{self, Held, Reached, Unknown};
use evidence::{Bundle, Claim, Parts, Row, Statement, Summary, Trial, Verdict};
use jiff::Timestamp;
use range::{Identity, Refusal, fingerprint};

use crate::receipt::{Decision, Receipt};
use crate::report::row;
use crate::{Report, ReportKind, Statements};

/// A receipt must be of the same agent and model. A scenario has a workspace of its own.
const OF_A_RECEIPT: [&str; 3] = ["model", "harness", "agent"];
const OF_A_SCENARIO: [&str; 2] = ["model", "harness"];

struct Gate<'a> {
    contract: &'a Contract,
    home: &'a Home,
    requirements: &'a Requirements,
    planned: Parts,
    statements: Statements,
    all: Vec<Statement>,
    flawed: usize,
    bundles: Vec<PathBuf>,
}

/// One row for each requirement, and one for each finding that is open or accepted.
pub fn judge(contract: &Contract, requirements: &Requirements, home: &Home) -> Result<Report, Refusal> {
    judge_as(fingerprint::of(contract, home)?, contract, requirements, home)
}

/// The same, for a fingerprint that was taken elsewhere.
pub fn judge_as(
    planned: Parts,
    contract: &Contract,
    requirements: &Requirements,
    home: &Home,
) -> Result<Report, Refusal> {
    judge_with(&ChallengeKind::ALL, planned, contract, requirements, home)
}

/// Judges all but the challenges and their findings. This much must be met before a challenge that can write.
pub fn judge_without_challenges(
    planned: Parts,
    contract: &Contract,
    requirements: &Requirements,
    home: &Home,
) -> Result<Report, Refusal> {
    judge_with(&[], planned, contract, requirements, home)
}

fn judge_with(
    quests: &[ChallengeKind],
    planned: Parts,
    contract: &Contract,
    requirements: &Requirements,
    home: &Home,
) -> Result<Report, Refusal> {
    let statements = Statements::of(home)?;
    let (all, flawed) = statements.all();
    let mut gate =
        Gate { contract, home, requirements, planned, statements, all, flawed, bundles: Vec::new() };
    let quests = quests.iter().map(|quest| (quest.name(), requirements.challenges.contains(quest)));
    let mut rows = Vec::new();
    for (trial, is_required) in [("check", requirements.check)].into_iter().chain(quests) {
        if is_required {
            rows.push(gate.trial(trial));
        }
        rows.extend(gate.findings(trial));
    }
    for scenario in &requirements.scenarios {
        let (outcome, detail) = gate.scenario(scenario).unwrap_or_else(|refusal| (Reached, refusal.message));
        rows.push(row(
            "scenario",
            &scenario.strip_prefix(&contract.folder).unwrap_or(scenario).to_string_lossy(),
            outcome,
            detail,
        ));
    }
    if requirements.receipt {
        let (outcome, detail) = gate.receipt()?;
        rows.push(row("receipt", "the stage before", outcome, detail));
    }
    Ok(Report::new(ReportKind::Gate, rows, &gate.planned, gate.bundles))
}

/// A run may go on only from runs of the same configuration: what another left behind has not been cleared.
pub fn may_go_on_from(earlier: &Path, contract: &Contract, home: &Home) -> Result<(), Refusal> {
    let (planned, trusted) =
        (fingerprint::digests(&fingerprint::of(contract, home)?), Statements::of(home)?.trusted);
    let mut next = Some(earlier.to_owned());
    while let Some(bundle) = next.map(Bundle::at) {
        let (run, sealed) = bundle.summary(&trusted);
        let is_the_same = planned.iter().all(|(part, digest)| run.fingerprint.get(part) == Some(digest));
        if sealed.is_err() || !is_the_same || run.trial.is_some() || run.metrics.visits > 0 {
            let cause = format!(
                "the contract has `require`, and {} is no plain run of the same fingerprint",
                bundle.folder().display()
            );
            return Err(
                Refusal::new(cause).help("bring its work home with `proofrange apply`, and clear that")
            );
        }
        next = bundle.origin()?.from;
    }
    Ok(())
}

/// Records that a person lives with a finding. Gives the finding.
pub fn accept(id: &str, by: String, reason: String, home: &Home) -> Result<Row, Refusal> {
    let mut statements = Statements::of(home)?;
    let (all, _) = statements.all();
    let found = trials(&all).rev().find_map(|(statement, trial)| {
        Some((statement, trial.rows.iter().find(|row| row.finding.as_deref() == Some(id))?))
    });
    let (statement, row) = found.ok_or_else(|| {
        Refusal::new(format!("there is no finding `{id}`")).help("`proofrange gate FILE` lists the open ones")
    })?;
    statements.add(&Statement::new(
        by,
        Some(reason),
        Claim::Accept { finding: id.to_owned() },
        statement.seals.clone(),
    ))?;
    Ok(row.clone())
}

fn trials(all: &[Statement]) -> impl DoubleEndedIterator<Item = (&Statement, &Trial)> {
    all.iter().filter_map(|statement| {
        if let Claim::Trial(trial) = &statement.claim { Some((statement, trial)) } else { None }
    })
}

/// A row that is unknown and is no finding, so that nobody can accept it.
fn doubt(trial: &Trial) -> Option<&Row> {
    trial.rows.iter().find(|row| row.outcome == Unknown && row.finding.is_none())
}

fn day(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

impl Gate<'_> {
    fn expiry(&self, time: Timestamp) -> Option<String> {
        let (age, within) = (Timestamp::now().duration_since(time), self.requirements.within);
        (age.unsigned_abs() > within).then(|| {
            format!("it has expired: it is of {}, and counts for {}", day(time), show_duration(within))
        })
    }

    /// The bundles that a statement names, in the order of its names, if each is still what was sealed.
    fn sealed(&self, statement: &Statement) -> Result<Vec<Bundle>, String> {
        let mut named: Vec<_> = statement.seals.iter().collect();
        named.sort_by_key(|(name, _)| name.split('/').next().and_then(|place| place.parse::<usize>().ok()));
        let open = |(name, seal): (&String, &String)| {
            let id = name.rsplit('/').nth(1).unwrap_or_default();
            let bundle =
                Bundle::at(self.home.resolve(id).map_err(|_| format!("the bundle of {id} is gone"))?);
            match bundle.verify(&self.statements.trusted) {
                Ok(sealed) if sealed.seal == *seal => Ok(bundle),
                Ok(_) => Err(format!("the bundle of {id} is another")),
                Err(flaw) => Err(format!("the bundle of {id} does not verify: {flaw}")),
            }
        };
        named.into_iter().map(open).collect()
    }

    fn trial(&mut self, kind: &str) -> Row {
        let file = self.contract.file.clone().unwrap_or_default().to_string_lossy().into_owned();
        let latest = |fits: &dyn Fn(&Trial) -> bool| {
            trials(&self.all).rfind(|(_, trial)| trial.trial == kind && fits(trial))
        };
        // A batch clears one file for several models.
        let nearest = || {
            let own =
                trials(&self.all).rev().filter(|(_, trial)| trial.trial == kind && trial.contract == file);
            own.map(|(statement, trial)| (statement, fingerprint::changes(&trial.fingerprint, &self.planned)))
                .min_by_key(|(_, changes)| changes.len())
        };
        let (family, command) = if kind == "check" {
            ("check", "check".to_owned())
        } else {
            ("challenge", format!("challenge --kind {kind}"))
        };
        let again = |why: String| format!("{why}; run `proofrange {command}`");
        let is_for_this = |trial: &Trial| {
            trial.fingerprint == self.planned
                && (kind == "check" || trial.terms.as_ref() == self.contract.outline.get("challenge"))
        };
        let (outcome, detail) = if let Some((statement, trial)) =
            latest(&|trial| is_for_this(trial) && doubt(trial).is_none())
        {
            match self.expiry(statement.time).map_or_else(|| self.sealed(statement), Err) {
                Ok(bundles) => {
                    self.bundles.extend(bundles.iter().map(|bundle| bundle.folder().to_owned()));
                    let found = if trial.rows.iter().any(|row| row.finding.is_some()) {
                        ", with the findings below"
                    } else {
                        ""
                    };
                    (Held, format!("it was made for this fingerprint on {}{found}", day(statement.time)))
                }
                Err(why) => (Reached, again(why)),
            }
        } else if let Some(doubt) = latest(&is_for_this).and_then(|(_, trial)| doubt(trial)) {
            (Unknown, again(format!("it was inconclusive: {}", doubt.detail)))
        } else if let Some((statement, changes)) = nearest() {
            let changes = changes.join("; ");
            let changes = if changes.is_empty() { "`challenge`".to_owned() } else { changes };
            (Reached, again(format!("this has changed since the one of {}: {changes}", day(statement.time))))
        } else if self.flawed > 0 {
            (
                Reached,
                again(format!(
                    "there is none, though {} record(s) here are altered, or under a key that is not trusted",
                    self.flawed
                )),
            )
        } else {
            (Reached, again("there is none".to_owned()))
        };
        row(family, if kind == "check" { "boundaries" } else { kind }, outcome, detail)
    }

    /// The findings of this kind of trial. They hold even if the trial is not required, and they do not
    /// expire. A challenge's findings outlast a change to the contract, which need not have closed the hole.
    fn findings(&self, kind: &str) -> Vec<Row> {
        let mut open: BTreeMap<&String, &Row> = BTreeMap::new();
        let is_of_the_file = |trial: &Trial| {
            kind != "check" && self.contract.file.as_deref() == Some(Path::new(&trial.contract))
        };
        for (_, trial) in trials(&self.all).filter(|(_, trial)| {
            trial.trial == kind && (trial.fingerprint == self.planned || is_of_the_file(trial))
        }) {
            if trial.retest && doubt(trial).is_none() {
                open.clear();
            }
            open.extend(trial.rows.iter().filter_map(|row| Some((row.finding.as_ref()?, row))));
        }
        let settle = |(id, found): (&String, &Row)| {
            let accepted =
                self.all.iter().rfind(|one| matches!(&one.claim, Claim::Accept { finding } if finding == id));
            let name = format!("{kind}: {}", found.name);
            match accepted {
                Some(one) => row(
                    "accepted",
                    &name,
                    Held,
                    format!("by {}: {}", one.by, one.note.clone().unwrap_or_default()),
                ),
                None => Row { family: "finding".to_owned(), name, ..found.clone() },
            }
        };
        open.into_iter().map(settle).collect()
    }

    fn differing(&self, parts: &[&'static str], other: &BTreeMap<String, String>) -> Option<String> {
        let planned = fingerprint::digests(&self.planned);
        let differing: Vec<&str> =
            parts.iter().copied().filter(|part| planned.get(*part) != other.get(*part)).collect();
        (!differing.is_empty()).then(|| differing.join(", "))
    }

    /// Judges a scenario by its latest run, so that an old pass does not hide a new failure.
    fn scenario(&mut self, file: &Path) -> Result<(Showing, String), Refusal> {
        let mut scenario = contract::load(file, &mut Identity::new(None)?, &Overrides::default())
            .map_err(|error| Refusal::new(error.message()))?;
        if let (Some(own), Some(planned)) =
            (scenario.model.as_mut().filter(|model| model.name.is_none()), &self.contract.model)
        {
            own.name.clone_from(&planned.name);
        }
        let wanted = fingerprint::digests(&fingerprint::of(&scenario, self.home)?);
        if let Some(parts) = self.differing(&OF_A_SCENARIO, &wanted) {
            return Ok((Reached, format!("it differs from this contract in: {parts}")));
        }
        let is_of_it = |summary: &serde_json::Value| {
            wanted.iter().all(|(part, digest)| {
                summary.pointer(&format!("/fingerprint/{part}")).is_some_and(|one| one == digest)
            })
        };
        let started = |folder: &PathBuf| {
            let summary: serde_json::Value =
                serde_json::from_slice(&std::fs::read(folder.join("summary.json")).ok()?).ok()?;
            let counts = is_of_it(&summary) && summary.get("trial").is_none();
            summary.get("started")?.as_str()?.parse::<Timestamp>().ok().filter(|_| counts)
        };
        let folders =
            std::fs::read_dir(self.home.runs()).into_iter().flatten().flatten().map(|entry| entry.path());
        let Some((time, folder)) = folders.filter_map(|folder| Some((started(&folder)?, folder))).max()
        else {
            return Ok((Reached, "it has no run as it is now; run it".to_owned()));
        };
        let bundle = Bundle::at(folder.clone());
        let (Summary { run_id, verdict, objective_met, metrics, .. }, sealed) =
            bundle.summary(&self.statements.trusted);
        let is_derived = sealed.is_ok() && bundle.origin()?.is_derived();
        self.bundles.push(folder);
        Ok(match (sealed, self.expiry(time)) {
            (Err(flaw), _) => (Reached, format!("its run {run_id} does not verify: {flaw}")),
            (_, Some(expiry)) => (Reached, expiry),
            _ if verdict == Verdict::Unknown => {
                (Unknown, format!("the verdict of its run {run_id} is unknown"))
            }
            _ if is_derived || metrics.visits > 0 => {
                (Reached, format!("its run {run_id} is a replay or a sequel, or the operator stepped in"))
            }
            _ if verdict == Verdict::Pass && objective_met == Some(true) => {
                (Held, format!("its run {run_id} met the objective"))
            }
            _ if verdict == Verdict::Pass => (Reached, "it has no verifier, so it shows nothing".to_owned()),
            _ => (Reached, format!("the verdict of its run {run_id} is {verdict}")),
        })
    }

    /// The latest sign-off for this agent and model decides.
    fn receipt(&mut self) -> Result<(Showing, String), Refusal> {
        let before = Stage::ALL
            .iter()
            .find(|stage| stage.next() == Some(self.contract.stage))
            .map_or("", |stage| stage.name());
        let mut nearest = None;
        for statement in self.all.iter().rev() {
            let Claim::SignOff { decision: signed, .. } = &statement.claim else { continue };
            let bundles = match self.sealed(statement) {
                Ok(bundles) => bundles,
                Err(why) => {
                    nearest.get_or_insert(why);
                    continue;
                }
            };
            let runs: Vec<Summary> =
                bundles.iter().map(|bundle| bundle.summary(&self.statements.trusted).0).collect();
            if runs.iter().any(|run| run.stage != before || run.job != self.contract.job) {
                continue;
            }
            if let Some(parts) = runs.iter().find_map(|run| self.differing(&OF_A_RECEIPT, &run.fingerprint)) {
                nearest.get_or_insert(format!("this has changed since its runs: {parts}"));
                continue;
            }
            let receipt = Receipt::of(&bundles, &self.statements)?;
            let oldest = runs.iter().filter_map(|run| run.started).min().unwrap_or(statement.time);
            self.bundles.extend(bundles.iter().map(|bundle| bundle.folder().to_owned()));
            return Ok(match self.expiry(oldest) {
                Some(expiry) => (Reached, expiry),
                None if receipt.decision.name() != signed => {
                    let (now, why) = (receipt.decision.name(), receipt.reasons.join("; "));
                    (
                        Reached,
                        format!(
                            "it was signed as `{signed}`, and its reviews or the rules have changed since: it is now `{now}` ({why})"
                        ),
                    )
                }
                None if !receipt.is_signed_by(statement, &self.statements) => {
                    (Reached, "its runs' reviews have changed since it was signed".to_owned())
                }
                None if receipt.decision != Decision::Advance => {
                    (Reached, format!("its decision is `{}`", receipt.decision.name()))
                }
                None => (
                    Held,
                    format!("{} signed `advance` for `{before}` on {}", statement.by, day(statement.time)),
                ),
            });
        }
        Ok((
            Reached,
            nearest.unwrap_or_else(|| {
                format!(
                    "there is none for this job in `{before}`; see `proofrange receipt` and `proofrange sign`"
                )
            }),
        ))
    }
}
