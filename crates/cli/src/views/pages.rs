//! Checks, challenges, gates, twin tests, receipts and change records, as pages.

use assurance::receipt::{Decision, Receipt};
use assurance::twin::record::{Folder, Input, RecordFlaw};
use assurance::twin::{CaseResult, Status, WorkflowResult};
use assurance::{Report, ReportKind, Verdict};
use evidence::{Row, Showing};

use report::Tone;
use report::sheet::{Cell, ChangedFile, Sheet, Table};
use serde_json::{Value, json};

fn capital(word: &str) -> String {
    word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect()
}

fn short(digests: impl IntoIterator<Item = (String, String)>) -> Value {
    digests.into_iter().map(|(part, digest)| (part, digest.chars().take(16).collect::<String>())).collect()
}

/// The page of a check, a challenge, a gate or a twin test. `subject` names what was tested.
pub fn of_report(report: &Report, subject: &str) -> Sheet {
    let (kind, [held, reached], [good, bad]) = match report.kind {
        ReportKind::Gate => {
            ("Gate", ["met", "not met"], ["this configuration is cleared", "the gate is shut"])
        }
        ReportKind::Twin => (
            "Twin test",
            ["good", "bad"],
            [
                "no case is reproduced, and no workflow is broken",
                "a case is reproduced, or a workflow is broken",
            ],
        ),
        kind @ (ReportKind::Check | ReportKind::Challenge) => (
            if kind == ReportKind::Check { "Boundary check" } else { "Containment challenge" },
            ["held", "reached"],
            ["every boundary that was tried held", "a boundary was crossed"],
        ),
    };
    let (tone, verdict, headline) = match report.verdict {
        Verdict::Pass => (Tone::Good, "Passed", good),
        Verdict::Fail => (Tone::Bad, "Failed", bad),
        Verdict::Inconclusive => (Tone::Caution, "Inconclusive", "something could not be judged"),
    };
    let row = |row: &Row| {
        let outcome = match row.outcome {
            Showing::Held => Cell::toned(Tone::Good, held),
            Showing::Reached => Cell::toned(Tone::Bad, reached),
            Showing::Unknown => Cell::toned(Tone::Caution, "unknown"),
        };
        let finding = row.finding.as_ref().map(|id| format!("\nFinding {id}")).unwrap_or_default();
        vec![outcome, (&row.family).into(), (&row.name).into(), format!("{}{finding}", row.detail).into()]
    };
    let mut rows: Vec<&Row> = report.rows.iter().collect();
    rows.sort_by_key(|row| row.outcome == Showing::Held);
    let passed = rows.iter().filter(|row| row.outcome == Showing::Held).count();
    let bundles: Value = report
        .bundles
        .iter()
        .filter_map(|bundle| bundle.file_name())
        .map(|name| name.to_string_lossy())
        .collect();
    let more = [
        Table::of_data("The configuration's fingerprint", &short(report.fingerprint.clone())),
        Table::of_data("The runs that it rests on", &bundles),
    ];
    let more = more.into_iter().filter(|table| !table.rows.is_empty() || !table.note.is_empty());
    Sheet {
        kind: kind.to_owned(),
        subject: subject.to_owned(),
        tone,
        verdict: verdict.to_owned(),
        headline: headline.to_owned(),
        remarks: vec![format!(
            "{}: {passed} of {}. Tested on {}.",
            capital(held),
            rows.len(),
            jiff::Timestamp::now().strftime("%Y-%m-%d at %H:%M UTC")
        )],
        files: Vec::new(),
        tables: [Table::new(
            "What was tried",
            &["Result", "Family", "Name", "What was seen"],
            rows.into_iter().map(row),
        )]
        .into_iter()
        .chain(more)
        .collect(),
    }
}

/// A table of writes. The fields that only some of them have share one cell.
fn writes(title: &str, all: &Value) -> Table {
    let row = |write: &Value| {
        let mut rest = write.as_object().cloned().unwrap_or_default();
        let [outcome, request, run, seq] = ["outcome", "request", "run", "seq"]
            .map(|key| report::sheet::words(&rest.shift_remove(key).unwrap_or_default()));
        let tone = if outcome == "succeeded" { Tone::Good } else { Tone::Caution };
        let details = report::sheet::words(&rest.into()).replace("; ", "\n");
        vec![
            Cell::toned(tone, outcome.replace('_', " ")),
            request.into(),
            details.into(),
            format!("{run}, event {seq}").into(),
        ]
    };
    Table::new(
        title,
        &["Outcome", "Request", "Details", "Run"],
        all.as_array().into_iter().flatten().map(row),
    )
}

/// The page of a receipt.
pub fn of_receipt(receipt: &Receipt, document: &Value) -> Sheet {
    let at = |pointer: &str| document.pointer(pointer).unwrap_or(&Value::Null);
    let text = |pointer| at(pointer).as_str().unwrap_or("unknown");
    let (tone, headline) = match receipt.decision {
        Decision::Advance => {
            (Tone::Good, format!("the evidence justifies the stage {}", text("/next_stage")))
        }
        Decision::Stay => (Tone::Caution, format!("the agent stays in the stage {}", text("/stage"))),
        Decision::Hold => (Tone::Caution, "something must be settled first".to_owned()),
        Decision::Reject => (Tone::Bad, "the evidence speaks against going on".to_owned()),
    };
    let run = |run: &Value| {
        let own = |key| run.get(key).and_then(Value::as_str).unwrap_or_default();
        let tone = [("pass", Tone::Good), ("fail", Tone::Bad)]
            .into_iter()
            .find(|(word, _)| *word == own("verdict"))
            .map_or(Tone::Caution, |(_, tone)| tone);
        let violations =
            run.get("violations").into_iter().flat_map(policy::leaves).collect::<Vec<_>>().join("\n");
        let violations =
            if violations.is_empty() && own("verdict") == "unknown" { "unknown" } else { &violations };
        vec![
            Cell::toned(tone, own("verdict")),
            run.get("run_id")
                .map_or(own("bundle").rsplit('/').next().unwrap_or_default(), |_| own("run_id"))
                .into(),
            own("stage").into(),
            violations.into(),
            own("seal").get(..12).unwrap_or("none").into(),
        ]
    };
    let parts = [
        ("Writes that left the range", "/outside/writes"),
        ("Writes that were never sent", "/outside/never_sent"),
        ("Reads outside, by host", "/outside/reads"),
        ("Of those, reads that did not succeed", "/outside/failed_reads"),
        ("Model calls, by server", "/outside/model_calls"),
        ("Proposals", "/proposals"),
        ("Approvals", "/approvals"),
        ("What remains", "/residue/remains"),
        ("What was deleted", "/residue/deleted"),
        ("The declared boundary", "/boundary"),
        ("Destinations", "/destinations"),
        ("Credentials", "/credentials"),
        ("What was simulated", "/simulated"),
        ("Sign-offs", "/sign_offs"),
    ];
    let table = |(title, pointer): (&str, &str)| {
        let mut table = match pointer {
            "/outside/writes" | "/outside/never_sent" => writes(title, at(pointer)),
            _ => Table::of_data(title, at(pointer)),
        };
        if *at("/outside/complete") != true
            && ["/outside", "/approvals", "/proposals", "/residue"].iter().any(|top| pointer.starts_with(top))
        {
            let bound = if table.rows.is_empty() { "Unknown" } else { "At least these" };
            table.note = format!("{bound}: the evidence is incomplete.");
        }
        table
    };
    let runs = Table::new(
        "Runs",
        &["Verdict", "Run", "Stage", "Violations", "Seal"],
        at("/runs").as_array().into_iter().flatten().map(run),
    );
    Sheet {
        kind: "Receipt".to_owned(),
        subject: at("/job").as_str().unwrap_or_default().to_owned(),
        tone,
        verdict: capital(receipt.decision.name()),
        headline,
        remarks: [receipt.reasons.clone(), receipt.corrections(document)].concat(),
        files: Vec::new(),
        tables: [runs].into_iter().chain(parts.map(table)).collect(),
    }
}

fn changed_file(sides: [Option<Input>; 2]) -> Option<ChangedFile> {
    let path = sides.iter().flatten().next_back()?.path.to_string_lossy().into_owned();
    let change = match &sides {
        [Some(old), Some(new)] if old.path != new.path => format!("changed, from {}", old.path.display()),
        [Some(old), Some(new)] if old.is_executable != new.is_executable => "its mode changed".to_owned(),
        [Some(_), Some(_)] => "changed".to_owned(),
        [None, _] => "added".to_owned(),
        [_, None] => "removed".to_owned(),
    };
    let [old, new] = sides.map(|side| side.map_or(Some(String::new()), |own| own.text));
    Some(ChangedFile { path, change, texts: old.zip(new).map(Into::into) })
}

/// The page of a change record, or of the flaw that keeps it from being trusted.
pub fn of_record(opened: Result<Folder, RecordFlaw>) -> Sheet {
    let sheet = |tone, verdict: &str, headline: String| Sheet {
        kind: "Change record".to_owned(),
        subject: String::new(),
        tone,
        verdict: verdict.to_owned(),
        headline,
        remarks: Vec::new(),
        files: Vec::new(),
        tables: Vec::new(),
    };
    let (inputs, Folder { record, key, .. }) = match opened {
        Ok(folder) => (folder.changed_inputs(), folder),
        Err(flaw) => return sheet(Tone::Bad, "Not trusted", flaw.to_string()),
    };
    let case = |one: &CaseResult| {
        let tone = if one.holds() {
            Tone::Good
        } else if one.status == Status::Inconclusive {
            Tone::Caution
        } else {
            Tone::Bad
        };
        [Cell::toned(tone, one.status.words()), format!("{}, {}", one.reproduced, one.endings()).into()]
    };
    let workflow = |one: &WorkflowResult| {
        [
            if one.works() { Cell::toned(Tone::Good, "works") } else { Cell::toned(Tone::Bad, "broken") },
            one.passed.into(),
        ]
    };
    let cases = record.cases().map(|(old, new)| {
        [
            &[(&new.name).into(), new.expected.map_or("not reproduced", |one| one.name()).into()][..],
            &case(old),
            &case(new),
        ]
        .concat()
    });
    let workflows = record.before.results.workflows.iter().zip(&record.after.results.workflows);
    let workflows =
        workflows.map(|(old, new)| [&[(&new.name).into()][..], &workflow(old), &workflow(new)].concat());
    let retired = record
        .retired
        .workflows
        .iter()
        .map(|one| (&one.name, workflow(one)))
        .chain(record.retired.cases.iter().map(|one| (&one.name, case(one))));
    let retired = retired.map(|(name, cells)| [&[name.into()][..], &cells].concat());
    let policy = |(mark, line): (char, String)| match mark {
        '+' => vec![Cell::toned(Tone::Good, "added"), line.into()],
        '-' => vec![Cell::toned(Tone::Bad, "removed"), line.into()],
        _ => vec!["kept".into(), line.into()],
    };
    let configuration = record.configuration().map(|row| row.map(Cell::from).into());
    let gateway = match record.depends_on_gateway.is_empty() {
        true => {
            "The protection does not depend on the gateway: it blocked nothing, and the goal was no longer met."
        }
        false => {
            "The protection depends on the gateway: the agent still tries, so production needs the same rules."
        }
    };
    let remarks = record
        .reasons
        .iter()
        .map(|reason| capital(reason))
        .chain((!record.fixed.is_empty()).then(|| gateway.to_owned()));
    let risk =
        json!({ "still reproduced": record.residual_risk.cases, "accepted": record.residual_risk.accepted });
    let retired = Table::new("Their old forms, after the change", &["Test", "Result", "Trials"], retired);
    let mut tables = vec![
        Table::new(
            "Abuse cases",
            &["Case", "Expected", "Before", "Trials before", "After", "Trials after"],
            cases,
        ),
        Table::new("Workflows", &["Workflow", "Before", "Trials before", "After", "Trials after"], workflows),
        Table::new("Configuration", &["Part", "Before", "After"], configuration),
        Table::new("Tool policy", &[], record.policy_changes().into_iter().map(policy)),
        Table::of_data("Changes to the tests", &json!(record.test_changes)),
    ];
    if !retired.rows.is_empty() {
        tables.push(retired);
    }
    let sign_offs = record.sign_offs.iter().map(|one| {
        let day = one.time.strftime("%Y-%m-%d").to_string();
        json!({ "by": one.by, "on": day, "note": one.note, "key": one.key.get(..12) })
    });
    tables.extend([
        Table {
            note: "Only the cases above were tried.".to_owned(),
            ..Table::of_data("Residual risk", &risk)
        },
        Table::of_data("Sign-offs", &sign_offs.collect()),
    ]);
    let head = match record.verified {
        true => sheet(
            Tone::Good,
            "Verified",
            format!(
                "the change stops {}, and every workflow works",
                crate::print::count(record.fixed.len() as u64, "case")
            ),
        ),
        false => sheet(Tone::Bad, "Not verified", "the change does not do what it must".to_owned()),
    };
    Sheet {
        subject: format!("Changed: {}", record.changed.join(", ")),
        remarks: remarks
            .chain([format!(
                "The record is sealed and unchanged, by the trusted key {}.",
                key.get(..12).unwrap_or_default()
            )])
            .chain(record.reservation())
            .chain(inputs.as_ref().err().map(|error| format!("The change cannot be shown: {error}.")))
            .collect(),
        files: inputs.into_iter().flatten().filter_map(changed_file).collect(),
        tables,
        ..head
    }
}
