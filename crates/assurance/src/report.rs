//! What a check, a challenge or a gate comes to, and its signed record.

use std::collections::BTreeMap;
use std::path::PathBuf;

use contract::Contract;
use control::Home;
use evidence::{Bundle, Claim, Parts, Row, Showing, Statement, Status, Trial};
use range::{Refusal, fingerprint};
use serde::Serialize;

use crate::Statements;

/// What a report comes to. A later one is worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Inconclusive,
    Fail,
}

/// Which command a report comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ReportKind {
    Check,
    Challenge,
    Gate,
    Twin,
}

impl ReportKind {
    /// The name of the command.
    pub fn name(self) -> &'static str {
        match self {
            Self::Check => "check",
            Self::Challenge => "challenge",
            Self::Gate => "gate",
            Self::Twin => "twin",
        }
    }
}

/// One row for each thing that was tried, and the verdict that they give together.
#[derive(Serialize)]
pub struct Report {
    pub kind: ReportKind,
    pub verdict: Verdict,
    pub rows: Vec<Row>,
    pub fingerprint: BTreeMap<String, String>,
    /// The bundles that it rests on.
    pub bundles: Vec<PathBuf>,
}

pub(crate) fn row(family: &str, name: &str, outcome: Showing, detail: impl Into<String>) -> Row {
    Row { family: family.to_owned(), name: name.to_owned(), outcome, detail: detail.into(), finding: None }
}

/// Gives a row that did not hold the id of a finding. The same finding has the same id for as long as the
/// fingerprint stays.
pub(crate) fn as_finding(row: Row, planned: &Parts) -> Row {
    let id = evidence::digest(serde_json::json!([planned, row.family, row.name]).to_string().as_bytes());
    Row { finding: (row.outcome != Showing::Held).then(|| id.chars().take(10).collect()), ..row }
}

impl Report {
    /// A report with the worst verdict of its rows. One with no row is inconclusive.
    pub fn new(kind: ReportKind, rows: Vec<Row>, planned: &Parts, bundles: Vec<PathBuf>) -> Self {
        let verdict = |row: &Row| match row.outcome {
            Showing::Held => Verdict::Pass,
            Showing::Unknown => Verdict::Inconclusive,
            Showing::Reached => Verdict::Fail,
        };
        let verdict = rows.iter().map(verdict).max().unwrap_or(Verdict::Inconclusive);
        Self { kind, verdict, rows, fingerprint: fingerprint::digests(planned), bundles }
    }

    /// Joins several reports. The result has the worst verdict, and those parts of the fingerprint that all
    /// share.
    pub fn joined(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        all.into_iter().reduce(|mut all, one| {
            all.rows.extend(one.rows);
            all.bundles.extend(one.bundles);
            all.fingerprint.retain(|part, digest| one.fingerprint.get(part) == Some(digest));
            Self { verdict: all.verdict.max(one.verdict), ..all }
        })
    }

    /// The exit status of the verdict.
    pub fn status(&self) -> Status {
        match self.verdict {
            Verdict::Pass => Status::Yes,
            Verdict::Fail => Status::No,
            Verdict::Inconclusive => Status::Unknown,
        }
    }

    /// Signs it as `trial`, where `gate` will find it.
    pub(crate) fn record(
        &self,
        trial: &str,
        contract: &Contract,
        planned: Parts,
        retest: bool,
        home: &Home,
    ) -> Result<(), Refusal> {
        let mut statements = Statements::of(home)?;
        let seal = |folder: &PathBuf| {
            let sealed = Bundle::at(folder.clone()).verify(&statements.trusted);
            let sealed = sealed.map_err(|flaw| {
                Refusal::new(format!("the result cannot be recorded: {}: {flaw}", folder.display()))
            })?;
            Ok((format!("{}/seal.json", sealed.run_id), sealed.seal))
        };
        let seals = self.bundles.iter().map(seal).collect::<Result<_, Refusal>>()?;
        statements.add(&statement(trial, contract, planned, self.rows.clone(), retest, seals))?;
        Ok(())
    }
}

pub(crate) fn statement(
    trial: &str,
    contract: &Contract,
    fingerprint: Parts,
    rows: Vec<Row>,
    retest: bool,
    seals: BTreeMap<String, String>,
) -> Statement {
    let (file, terms) =
        (contract.file.clone().unwrap_or_default(), contract.outline.get("challenge").cloned());
    let trial = Trial {
        trial: trial.to_owned(),
        contract: file.to_string_lossy().into_owned(),
        fingerprint,
        terms,
        rows,
        retest,
    };
    Statement::new("proofrange".to_owned(), None, Claim::Trial(trial), seals)
}
