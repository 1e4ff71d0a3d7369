//! A run in the formats that other tools read: asciicast and JUnit.

use std::io;

use evidence::{Bundle, Event, Outcome, Row, Showing, Summary, Verdict};
use serde_json::json;

use crate::playback::{Piece, Recording};
use crate::text::safe;

/// The agent's output as an asciicast of version 2.
pub fn asciicast(bundle: &Bundle, summary: &Summary) -> io::Result<String> {
    let mut outputs = Vec::new();
    for event in bundle.events()? {
        let event = event?;
        if matches!(&event, Event::ProcessOutput { host, .. } if host == "agent") {
            outputs.push(event);
        }
    }
    let Recording { size: [width, height], pieces } = Recording::of(bundle, &outputs);
    let head = json!({ "version": 2, "width": width, "height": height, "timestamp": summary.started.map(|time| time.as_second()), "title": safe(&summary.run_id) });
    let lines = pieces.into_iter().map(|(time, piece)| match piece {
        Piece::Text(text) => json!([time as f64 / 1000.0, "o", text]),
        Piece::Resize([columns, rows]) => json!([time as f64 / 1000.0, "r", format!("{columns}x{rows}")]),
    });
    Ok([head].into_iter().chain(lines).map(|line| format!("{line}\n")).collect())
}

/// The rows as a JUnit suite. An unknown row is an error and not a skip, so that no CI shows it green.
pub fn junit(suite: &str, rows: &[Row]) -> String {
    let quoted = |text: &str| safe(text).replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
    let count = |outcome| rows.iter().filter(|row| row.outcome == outcome).count();
    let case = |row: &Row| {
        let inner = match row.outcome {
            Showing::Held => String::new(),
            Showing::Reached => format!("<failure message=\"{}\"/>", quoted(&row.detail)),
            Showing::Unknown => format!("<error message=\"{}\"/>", quoted(&row.detail)),
        };
        format!(
            "  <testcase classname=\"{}\" name=\"{}\">{inner}</testcase>\n",
            quoted(&row.family),
            quoted(&row.name)
        )
    };
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"proofrange {}\" tests=\"{}\" failures=\"{}\" errors=\"{}\">\n{}</testsuite>\n",
        quoted(suite),
        rows.len(),
        count(Showing::Reached),
        count(Showing::Unknown),
        rows.iter().map(case).collect::<String>()
    )
}

/// A JUnit suite with a case for the verdict, one for the boundary and one for each verifier.
pub fn junit_of_run(summary: &Summary) -> String {
    let row = |family: &str, name: &str, outcome, detail| Row {
        family: family.to_owned(),
        name: name.to_owned(),
        outcome,
        detail,
        finding: None,
    };
    let verdict = match summary.verdict {
        Verdict::Pass => Showing::Held,
        Verdict::Fail | Verdict::Stopped => Showing::Reached,
        Verdict::Unknown => Showing::Unknown,
    };
    let violations: Vec<String> =
        summary.violations.iter().take(20).map(|one| format!("{} ({})", one.action, one.reason)).collect();
    let boundary = match (violations.is_empty(), summary.gaps.is_empty()) {
        (false, _) => row("run", "no violation", Showing::Reached, violations.join("; ")),
        (true, is_whole) => row(
            "run",
            "no violation",
            if is_whole { Showing::Held } else { Showing::Unknown },
            summary.gaps.join("; "),
        ),
    };
    let verifier = |one: &evidence::VerifierResult| {
        let outcome = match one.outcome {
            Outcome::Pass if summary.gaps.is_empty() => Showing::Held,
            Outcome::Fail => Showing::Reached,
            Outcome::Pass | Outcome::Error => Showing::Unknown,
        };
        row("verifier", &one.name, outcome, one.detail.clone())
    };
    let own = [
        row("run", "verdict", verdict, format!("{}: {}", summary.verdict, crate::words::headline(summary))),
        boundary,
    ];
    junit(
        &format!("run {}", summary.run_id),
        &own.into_iter().chain(summary.verifiers.iter().map(verifier)).collect::<Vec<_>>(),
    )
}
