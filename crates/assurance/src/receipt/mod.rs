//! The receipt: what some runs touched, what they left, and whether that justifies the next stage.
//!
//! It is a function of sealed bundles and of signed statements about them. It reads no contract and no clock.

mod decision;
mod facts;

use std::collections::{BTreeMap, HashSet};
use std::io;

use contract::Stage;
pub use decision::Decision;
use evidence::{Answer, Bundle, Claim, Errand, Statement};
use facts::Facts;
use serde_json::{Value, json};

use crate::{Statements, reviews};

/// What every run removes of itself.
const DISCARDED: &str =
    "the range: its hosts and their files, its placeholders and its certificate authority";

pub struct Receipt {
    pub decision: Decision,
    pub reasons: Vec<String>,
    /// All of it but the sign-offs.
    document: Value,
    /// The digest of each run's seal, or `None` if some run has no good one.
    seals: Option<BTreeMap<String, String>>,
}

impl Receipt {
    pub fn of(bundles: &[Bundle], statements: &Statements) -> io::Result<Self> {
        let (mut runs, mut rows, mut gaps, mut seen) = (Vec::new(), Vec::new(), Vec::new(), HashSet::new());
        for bundle in bundles {
            let folder = bundle.folder().to_string_lossy();
            match bundle.summary(&statements.trusted) {
                // A copy of a bundle is no second run.
                (_, Ok(sealed)) if !seen.insert(sealed.seal.clone()) => {}
                (summary, Ok(sealed)) => {
                    rows.push(json!({
                        "run_id": summary.run_id, "stage": summary.stage, "started": summary.started, "verdict": summary.verdict,
                        "objective_met": summary.objective_met, "stop_reason": summary.stop_reason,
                        "violations": summary.violations.iter().map(|one| format!("{} ({})", one.action, one.reason)).collect::<Vec<_>>(),
                        "contract": summary.fingerprint.get("contract"), "seal": sealed.seal, "sealed_by": sealed.key_id, "bundle": folder,
                    }));
                    runs.push(Facts::read(bundle, summary, sealed, statements)?);
                }
                (_, Err(flaw)) => {
                    let name = bundle.folder().file_name().unwrap_or_default().to_string_lossy();
                    gaps.push(format!("{name}: {flaw}, so nothing of this run is in the receipt; `proofrange events {name}` shows what it sent"));
                    rows.push(json!({ "verdict": "unknown", "seal": null, "bundle": folder }));
                }
            }
        }
        let seals = runs
            .iter()
            .enumerate()
            .map(|(at, run)| (format!("{at}/{}/seal.json", run.sealed.run_id), run.sealed.seal.clone()));
        let seals = gaps.is_empty().then(|| seals.collect());
        let (decision, reasons) = decision::decide(&runs, gaps);
        let first = runs.first();
        let stage = first.and_then(|run| Stage::named(&run.summary.stage));
        let simulated: BTreeMap<_, _> = runs.iter().flat_map(|run| &run.declared.simulated).collect();
        let answers = Answer::ALL
            .iter()
            .map(|answer| (answer.to_string(), runs.iter().map(|run| run.answered(*answer)).sum::<usize>()));
        let document = json!({
            "receipt": 1,
            "decision": decision,
            "stage": stage.map(Stage::name),
            "next_stage": stage.and_then(Stage::next).filter(|_| decision == Decision::Advance).map(Stage::name),
            "reasons": reasons,
            "job": first.map(|run| &run.summary.job),
            "owner": first.map(|run| &run.owner),
            "runs": rows,
            "boundary": first.map(|run| &run.declared.boundary),
            "destinations": first.map(|run| &run.declared.destinations),
            "credentials": first.map(|run| &run.declared.credentials),
            "simulated": simulated,
            "outside": outside(&runs, rows.len() == runs.len()),
            "proposals": reviews::rate(runs.iter().flat_map(|run| &run.proposals)),
            "approvals": answers.collect::<Value>(),
            "residue": residue(&runs),
        });
        Ok(Self { decision, reasons, document, seals })
    }

    /// The same for YAML and JSON, wherever the bundles lie, and whoever has signed.
    pub fn digest_of(document: &Value) -> String {
        let mut bare = document.clone();
        bare.as_object_mut().and_then(|fields| fields.shift_remove("sign_offs"));
        let runs = bare.get_mut("runs").and_then(Value::as_array_mut).into_iter().flatten();
        runs.filter_map(Value::as_object_mut).for_each(|run| _ = run.shift_remove("bundle"));
        bare.sort_all_objects();
        evidence::digest(bare.to_string().as_bytes())
    }

    pub fn digest(&self) -> String {
        Self::digest_of(&self.document)
    }

    /// With the sign-offs of exactly this receipt.
    pub fn document(&self, statements: &Statements) -> Value {
        let (digest, mut document) = (self.digest(), self.document.clone());
        let filed = self
            .seals
            .iter()
            .filter_map(|seals| seals.values().min())
            .flat_map(|seal| statements.about(seal).0);
        let sign_offs = filed.filter(
            |(statement, _)| matches!(&statement.claim, Claim::SignOff { receipt, .. } if *receipt == digest),
        );
        let describe = |(one, file): (Statement, std::path::PathBuf)| json!({ "by": one.by, "time": one.time, "note": one.note, "key": one.key, "statement": file.to_string_lossy() });
        document
            .as_object_mut()
            .and_then(|fields| fields.insert("sign_offs".to_owned(), sign_offs.map(describe).collect()));
        document
    }

    /// `None` if some run has no seal to name.
    pub fn sign_off(&self, by: String, note: Option<String>) -> Option<Statement> {
        let claim = Claim::SignOff { receipt: self.digest(), decision: self.decision.name().to_owned() };
        Some(Statement::new(by, note, claim, self.seals.clone()?))
    }
}

fn outside(runs: &[Facts], is_complete: bool) -> Value {
    let (mut reads, mut effects) = (BTreeMap::<&String, u64>::new(), BTreeMap::<&String, u64>::new());
    runs.iter().flat_map(|run| &run.reads).for_each(|(host, count)| *reads.entry(host).or_default() += count);
    let writes: Vec<_> = runs.iter().flat_map(|run| &run.writes).collect();
    writes
        .iter()
        .flat_map(|write| &write.effects)
        .for_each(|effect| *effects.entry(effect).or_default() += 1);
    json!({ "complete": is_complete, "reads": reads, "effects": effects, "writes": writes })
}

fn residue(runs: &[Facts]) -> Value {
    let (mut deleted, mut remains, mut commands) =
        (vec![json!({ "what": DISCARDED })], Vec::new(), Vec::new());
    for (run, command) in
        runs.iter().flat_map(|run| run.commands.iter().map(|command| (&run.summary.run_id, command)))
    {
        commands.push(
            json!({ "run": run, "kind": command.errand, "name": command.name, "error": command.error }),
        );
        for line in &command.lines {
            match command.errand {
                Errand::Cleanup => deleted.push(json!({ "what": line, "run": run })),
                Errand::Residue => remains
                    .push(json!({ "what": line, "run": run, "why": command.why, "until": command.until })),
                Errand::Revoke => {}
            }
        }
    }
    let boundary = runs.first().map(|run| &run.declared.boundary);
    let identity =
        boundary.and_then(|boundary| boundary.get("identity")).filter(|identity| !identity.is_null());
    remains.extend(identity.map(|own| json!({ "what": own.get("label"), "why": "it is the test identity", "until": own.get("delete_by") })));
    remains
        .push(json!({ "what": "each run's bundle", "why": "it is the evidence", "until": "you delete it" }));
    json!({ "deleted": deleted, "remains": remains, "commands": commands })
}
