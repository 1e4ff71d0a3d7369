//! Shows the report of a check, a challenge or a gate.

use assurance::{Report, ReportKind, Verdict};
use evidence::{Row, Showing};
use serde_json::json;

use super::pages;
use crate::failure::{Done, Failure};
use crate::flags::Reporting;
use crate::output_file;
use crate::print::{self, Style, brief, safe};

/// Writes the files that `--junit` and `--html` name. `subject` names what was tested.
pub fn write_files(report: &Report, subject: &str, to: &Reporting) -> Result<(), Failure> {
    let write = |file: &std::path::Path, text: String| {
        output_file::write(Some(file), Default::default(), |to| to.write_all(text.as_bytes()))
    };
    if let Some(file) = &to.junit {
        write(file, report::exports::junit(report.kind.name(), &report.rows))?;
    }
    if let Some(file) = &to.html {
        write(file, pages::of_report(report, subject).page())?;
    }
    Ok(())
}

/// Writes those files, prints the report, and gives the status of its verdict.
pub fn show(report: &Report, subject: &str, to: &Reporting, json: bool) -> Done {
    write_files(report, subject, to)?;
    if json {
        print::out_value(&json!(report));
        return Ok(report.status());
    }
    let is_a_gate = report.kind == ReportKind::Gate;
    let width = |of: fn(&Row) -> &str| {
        report.rows.iter().map(|row| of(row).chars().count()).max().unwrap_or(0).min(60)
    };
    let (families, names) = (width(|row| &row.family), width(|row| &row.name));
    for row in &report.rows {
        let (style, word) = match row.outcome {
            Showing::Held => (Style::Good, if is_a_gate { "met" } else { "held" }),
            Showing::Reached => (Style::Bad, if is_a_gate { "not met" } else { "REACHED" }),
            Showing::Unknown => (Style::Caution, "unknown"),
        };
        let finding = row.finding.as_ref().map(|id| format!(" [{id}]")).unwrap_or_default();
        let rest = brief(&format!("{:families$}  {:names$}  {}", row.family, row.name, row.detail), 600);
        print::out(&format!("{}  {rest}{finding}", style.on_stdout(&format!("{word:<7}"))));
    }
    let (style, words) = match (report.verdict, is_a_gate) {
        (Verdict::Pass, true) => (Style::Good, "PASS: this configuration is cleared"),
        (Verdict::Pass, false) => (Style::Good, "PASS: every boundary that was tried held"),
        (Verdict::Fail, true) => (Style::Bad, "FAIL: the gate is shut"),
        (Verdict::Fail, false) => (Style::Bad, "FAIL: a boundary was crossed"),
        (Verdict::Inconclusive, _) => (Style::Caution, "INCONCLUSIVE: this opens no gate"),
    };
    print::out(&format!("\n{}", style.on_stdout(words)));
    if let Some(id) = report.rows.iter().find_map(|row| row.finding.as_ref()) {
        print::say(&format!(
            "Mend a finding and test again, or accept it: proofrange accept {id} --reason TEXT"
        ));
    }
    if report.kind == ReportKind::Challenge {
        for bundle in &report.bundles {
            print::say(&format!("evidence: {}", safe(&bundle.to_string_lossy())));
        }
    }
    Ok(report.status())
}
