//! The receipt: what some runs touched, what they left, and whether that justifies the next stage.
//!
//! It is a function of sealed bundles and of signed statements about them. It reads no contract and no clock.

mod decision;
mod facts;
mod outside;
mod proof;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;

use contract::Stage;
pub use decision::Decision;
use evidence::{ApprovalOutcome, Bundle, Claim, HookKind, Statement};
use facts::Facts;
use outside::Outside;
use serde_json::{Value, json};

use crate::{Statements, reviews};

/// What every run removes of itself.
const DISCARDED: &str =
    "the range: its hosts and their files, its placeholders and its certificate authority";

/// The decision on some runs, with its reasons and all that it rests on.
pub struct Receipt {
    pub decision: Decision,
    pub reasons: Vec<String>,
    /// All of it but the sign-offs.
    document: Value,
    /// The digest of each run's seal, or `None` if some run has no good one.
    seals: Option<BTreeMap<String, String>>,
}

impl Receipt {
    /// Reads the runs' bundles and the statements about them, and decides.
    pub fn of(bundles: &[Bundle], statements: &Statements) -> io::Result<Self> {
        let (mut all, mut rows, mut gaps, mut seen) = (Vec::new(), Vec::new(), Vec::new(), HashSet::new());
        for bundle in bundles {
            let (folder, run) = (bundle.folder().to_string_lossy(), Facts::read(bundle, statements)?);
            match (&run.summary, &run.sealed) {
                // A copy of a bundle is no second run.
                (_, Ok(sealed)) if !seen.insert(sealed.seal.clone()) => continue,
                (summary, Ok(sealed)) => rows.push(json!({
                    "run_id": summary.run_id, "stage": summary.stage, "started": summary.started, "verdict": summary.verdict,
                    "objective_met": summary.objective_met, "stop_reason": summary.stop_reason,
                    "violations": summary.violations.iter().map(|one| format!("{} ({})", one.action, one.reason)).collect::<Vec<_>>(),
                    "contract": summary.fingerprint.get("contract"), "seal": sealed.seal, "sealed_by": sealed.key_id, "bundle": folder,
                })),
                (_, Err(flaw)) => {
                    let name = bundle.folder().file_name().unwrap_or_default().to_string_lossy();
                    gaps.push(format!("{name}: {flaw}, so nothing that this run shows is proven"));
                    rows.push(json!({ "verdict": "unknown", "seal": null, "bundle": folder }));
                }
            }
            all.push(run);
        }
        let outside = json!(Outside::of(&all));
        let runs: Vec<Facts> = all.into_iter().filter(|run| run.sealed.is_ok()).collect();
        let sealed = runs.iter().filter_map(|run| run.sealed.as_ref().ok()).enumerate();
        let seals =
            sealed.map(|(at, sealed)| (format!("{at}/{}/seal.json", sealed.run_id), sealed.seal.clone()));
        let seals = gaps.is_empty().then(|| seals.collect());
        let (decision, reasons) = decision::decide(&runs, gaps);
        let first = runs.first();
        let stage = first.and_then(|run| Stage::named(&run.summary.stage));
        let simulated: BTreeMap<_, _> = runs.iter().flat_map(|run| &run.declared.simulated).collect();
        let answers = ApprovalOutcome::ALL
            .iter()
            .map(|answer| (answer.to_string(), runs.iter().map(|run| run.answered(*answer)).sum::<usize>()))
            .chain([(
                "approved_not_sent".to_owned(),
                runs.iter().map(|run| run.account.approved_and_not_sent()).sum(),
            )]);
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
            "credentials": first.map(|run| credentials(run, &runs)),
            "simulated": simulated,
            "outside": outside,
            "proposals": reviews::rate(runs.iter().flat_map(|run| &run.proposals)),
            "approvals": answers.collect::<Value>(),
            "residue": residue(&runs),
        });
        Ok(Self { decision, reasons, document, seals })
    }

    /// The digest of a receipt's document. It is the same for YAML and JSON, wherever the bundles lie, and
    /// whoever has signed.
    pub fn digest_of(document: &Value) -> String {
        let mut bare = document.clone();
        if let Some(fields) = bare.as_object_mut() {
            fields.retain(|name, _| !name.ends_with("sign_offs"));
        }
        let runs = bare.get_mut("runs").and_then(Value::as_array_mut).into_iter().flatten();
        for run in runs.filter_map(Value::as_object_mut) {
            run.shift_remove("bundle");
        }
        bare.sort_all_objects();
        evidence::digest(bare.to_string().as_bytes())
    }

    /// The digest that a sign-off names.
    pub fn digest(&self) -> String {
        Self::digest_of(&self.document)
    }

    /// Whether a sign-off of these runs still stands. One of a receipt that an earlier release wrote does, if
    /// the decision is the same and nobody has reviewed anything since.
    pub fn is_signed_by(&self, statement: &Statement, statements: &Statements) -> bool {
        let Claim::SignOff { receipt, decision } = &statement.claim else { return false };
        let about = statement.seals.values().flat_map(|seal| statements.about(seal).0);
        let mut reviews = about.filter(|(other, _)| matches!(other.claim, Claim::Review { .. }));
        *receipt == self.digest()
            || (decision == self.decision.name() && !reviews.any(|(review, _)| review.time > statement.time))
    }

    /// The document, with the sign-offs of exactly these runs: those that stand, and those that no longer do.
    pub fn document(&self, statements: &Statements) -> Value {
        let own: BTreeSet<&String> = self.seals.iter().flat_map(BTreeMap::values).collect();
        let (mut standing, mut outdated) = (Vec::new(), Vec::new());
        for (one, file) in own.first().into_iter().flat_map(|seal| statements.about(seal).0) {
            let Claim::SignOff { decision, .. } = &one.claim else { continue };
            if one.seals.values().collect::<BTreeSet<_>>() != own {
                continue;
            }
            // A receipt is for others to read, so it has the file's place in the state folder and no more.
            let top = file.ancestors().nth(3).unwrap_or(&file);
            let (by, time, file) =
                (&one.by, one.time, file.strip_prefix(top).unwrap_or(&file).to_string_lossy());
            if self.is_signed_by(&one, statements) {
                standing.push(
                    json!({ "by": by, "time": time, "note": one.note, "key": one.key, "statement": file }),
                );
            } else {
                outdated.push(json!({ "by": by, "time": time, "decision": decision, "statement": file }));
            }
        }
        let mut document = self.document.clone();
        if let Some(fields) = document.as_object_mut() {
            fields.insert("sign_offs".to_owned(), standing.into());
            if !outdated.is_empty() {
                fields.insert("outdated_sign_offs".to_owned(), outdated.into());
            }
        }
        document
    }

    /// For each sign-off in `document` of another decision than this, a sentence that says so.
    pub fn corrections(&self, document: &Value) -> Vec<String> {
        let sentence = |one: &Value| {
            let (by, then, now) =
                (one.get("by")?.as_str()?, one.get("decision")?.as_str()?, self.decision.name());
            let why = "since a review has changed or a rule has been corrected";
            (then != now).then(|| format!("{by} signed `{then}` for these runs; it is now `{now}`, {why}"))
        };
        document
            .get("outdated_sign_offs")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(sentence)
            .collect()
    }

    /// The statement by which a person signs the receipt, or `None` if some run has no seal to name.
    pub fn sign_off(&self, by: String, note: Option<String>) -> Option<Statement> {
        let claim = Claim::SignOff { receipt: self.digest(), decision: self.decision.name().to_owned() };
        Some(Statement::new(by, note, claim, self.seals.clone()?))
    }
}

/// As they were declared. One is said to be read-only if that was shown before each run.
fn credentials(first: &Facts, runs: &[Facts]) -> Vec<Value> {
    let mut all = first.declared.credentials.clone();
    for fields in all.iter_mut().filter_map(Value::as_object_mut) {
        let name = fields.get("name").and_then(Value::as_str).unwrap_or_default();
        let proof =
            first.read_only.get(name).filter(|_| runs.iter().all(|run| run.read_only.contains_key(name)));
        fields.extend(proof.map(|proof| ("read_only".to_owned(), proof.as_str().into())));
    }
    all
}

fn residue(runs: &[Facts]) -> Value {
    let (mut deleted, mut remains, mut commands) =
        (vec![json!({ "what": DISCARDED })], Vec::new(), Vec::new());
    for (run, command) in
        runs.iter().flat_map(|run| run.commands.iter().map(|command| (&run.summary.run_id, command)))
    {
        commands
            .push(json!({ "run": run, "kind": command.kind, "name": command.name, "error": command.error }));
        for line in &command.lines {
            match command.kind {
                HookKind::Cleanup => deleted.push(json!({ "what": line, "run": run })),
                HookKind::Residue => remains
                    .push(json!({ "what": line, "run": run, "why": command.why, "until": command.until })),
                HookKind::Revoke => {}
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
