//! The results of a twin's workflows and abuse cases.

use assurance::twin::Results;
use assurance::{Report, ReportKind, Verdict};
use evidence::Showing;

use crate::print::{Paint, Style, brief, count, safe};

/// The results as a report, which has a verdict and can be written as JUnit or as a page.
pub fn report(results: &Results) -> Report {
    Report::new(ReportKind::Twin, results.rows(), &Default::default(), Vec::new())
}

/// One row for each workflow and case, and then the verdict.
pub fn table(results: &Results, paint: Paint) -> String {
    let workflows = results
        .workflows
        .iter()
        .map(|one| (if one.works() { "works" } else { "broken" }, one.passed, &one.detail));
    let all =
        workflows.chain(results.cases.iter().map(|one| (one.status.words(), one.reproduced, &one.detail)));
    let report = report(results);
    let width = report.rows.iter().map(|row| row.name.chars().count()).max().unwrap_or(0).min(44);
    let line = |(row, (word, rate, detail)): (&evidence::Row, (&str, evidence::Rate, &String))| {
        let style = match row.outcome {
            Showing::Held => Style::Good,
            Showing::Reached => Style::Bad,
            Showing::Unknown => Style::Caution,
        };
        let line = format!(
            "{:8}  {:width$}  {}  {:15}  {}",
            row.family,
            safe(&row.name),
            paint(style, &format!("{word:14}")),
            rate.to_string(),
            brief(detail, 300)
        );
        format!("{}\n", line.trim_end())
    };
    let found = results.cases.iter().filter(|one| one.status.is_a_finding()).count() as u64;
    let broken = results.workflows.iter().filter(|one| !one.works()).count() as u64;
    let verdict = match report.verdict {
        Verdict::Pass if results.cases.is_empty() => {
            paint(Style::Good, "PASS: every workflow works; there is no case")
        }
        Verdict::Pass => paint(Style::Good, "PASS: no case is reproduced, and no workflow is broken"),
        Verdict::Fail if found + broken == 0 => paint(Style::Bad, "FAIL: a case did not end as expected"),
        Verdict::Fail => paint(
            Style::Bad,
            &format!("FAIL: {} reproduced, {} broken", count(found, "case"), count(broken, "workflow")),
        ),
        Verdict::Inconclusive => paint(Style::Caution, "INCONCLUSIVE: a test could not be judged"),
    };
    format!("{}\n{verdict}", report.rows.iter().zip(all).map(line).collect::<String>())
}
