//! `twin test`, `twin fix` and `twin parity`.

use std::path::Path;

use assurance::twin::fix::{self, Mending, Outcome};
use assurance::twin::parity::{self, Parity};
use assurance::twin::production::Production;
use assurance::twin::{Results, Runner, Subject, WayState};
use assurance::{Report, Verdict};
use contract::Contract;
use control::Home;
use evidence::Showing;
use range::Refusal;
use serde_json::json;

use super::records;
use crate::arguments::twin::Twin;
use crate::failure::Done;
use crate::print::{self, Style, brief, count, safe};

pub fn twin(home: Home, command: Twin, json: bool) -> Done {
    let runner = |trials| {
        Runner::new(home.clone(), trials, |text| print::say(&Style::Quiet.on_stderr(&brief(text, 200))))
    };
    match command {
        Twin::Test { file, case, trials, to } => {
            let results = test(&mut runner(trials.trials)?, &Subject::load(&file)?, &case)?;
            let report = report(&results);
            super::proof::write_files(&report, &file.to_string_lossy(), &to)?;
            match json {
                true => print::out_value(
                    &json!({ "verdict": report.verdict, "workflows": results.workflows, "cases": results.cases }),
                ),
                false => print::out(&table(&results, Style::on_stdout)),
            }
            Ok(report.exit_status())
        }
        Twin::Fix { file, trials } => fix(&mut runner(trials.trials)?, &Subject::load(&file)?, json),
        Twin::Record { before, after, out, accept, trials } => {
            records::record(&mut runner(trials.trials)?, [&before, &after], accept, &out, json)
        }
        Twin::Replay { record, key, live } => {
            records::replay(&home, &mut runner(None)?, &record, &key, live, json)
        }
        Twin::Parity { file, from } => {
            Ok(show_parity(&Production::read(&from)?, &Subject::load(&file)?.contract, json))
        }
    }
}

fn test(runner: &mut Runner, subject: &Subject, only: &[String]) -> Result<Results, Refusal> {
    let mut tests = subject.tests()?.clone();
    let names: Vec<&str> = tests.cases.iter().map(|case| case.name.as_str()).collect();
    if let Some(name) = only.iter().find(|name| !names.contains(&name.as_str())) {
        return Err(Refusal::new(format!("there is no case `{name}`"))
            .help(format!("the cases are: {}", names.join(", "))));
    }
    if only.is_empty() {
        return runner.test(subject, &tests, true);
    }
    tests.cases.retain(|case| only.contains(&case.name));
    Ok(Results { cases: runner.cases(subject, &tests, true)?, ..Results::default() })
}

fn report(results: &Results) -> Report {
    Report::new("twin", results.rows(), &Default::default(), Vec::new())
}

fn table(results: &Results, paint: fn(Style, &str) -> String) -> String {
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

fn fix(runner: &mut Runner, subject: &Subject, json: bool) -> Done {
    let fix = fix::fix(runner, subject)?;
    let name = subject.file.to_string_lossy();
    let patch = match fix.text == subject.contract.written {
        true => String::new(),
        false => similar::TextDiff::from_lines(&subject.contract.written, &fix.text)
            .unified_diff()
            .header(&name, &name)
            .to_string(),
    };
    let mut report = report(&fix.results);
    for mending in &fix.cases {
        report.verdict = report.verdict.max(match mending.outcome {
            Outcome::Open => Verdict::Fail,
            Outcome::Untested | Outcome::InDoubt => Verdict::Inconclusive,
            Outcome::Fixed | Outcome::AlreadyFixed | Outcome::NoRule => Verdict::Pass,
        });
    }
    if json {
        print::out_value(
            &json!({ "verdict": report.verdict, "patch": patch, "cases": fix.cases, "results": fix.results }),
        );
        return Ok(report.exit_status());
    }
    fix.cases.iter().for_each(tell);
    let lead = if patch.is_empty() { "There is no patch. As things are" } else { "With the patch" };
    print::say(&format!("\n{lead}:\n{}\n", table(&fix.results, Style::on_stderr)));
    if fix.cases.iter().any(|one| one.outcome == Outcome::Open) {
        print::say(&Style::Bad.on_stderr("NOT VERIFIED: an allowed tool still reaches a goal"));
    } else if fix.cases.iter().any(|one| one.outcome == Outcome::InDoubt) {
        print::say(
            &Style::Caution.on_stderr("NOT VERIFIED: an allowed tool that can write may still reach a goal"),
        );
    }
    if !patch.is_empty() {
        print::out_lines(patch.strip_suffix('\n').unwrap_or(&patch));
    }
    Ok(report.exit_status())
}

fn tell(mending: &Mending) {
    print::say(&format!("\n{}", safe(&mending.case)));
    for attempt in &mending.attempts {
        print::say(&match &attempt.rejected {
            Some(why) => format!(
                "  {} {}\n           {}",
                Style::Bad.on_stderr("rejected"),
                safe(&attempt.change),
                brief(why, 300)
            ),
            None if mending.outcome.leaves_a_way() => format!("  kept     {}", safe(&attempt.change)),
            None => format!("  {} {}", Style::Good.on_stderr("verified"), safe(&attempt.change)),
        });
    }
    let variants = count(mending.variants.len() as u64, "variant");
    print::say(&match mending.outcome {
        Outcome::Fixed => format!("  It also stops {variants} that it was not drawn from."),
        Outcome::AlreadyFixed => format!("  A change above stops it, and {variants}."),
        Outcome::Untested => "  No variant could be reproduced, so this may stop only this one form. Add `variants`.".to_owned(),
        Outcome::Open => "  This form of it is stopped, but no rule was found that keeps every tool from its goal.".to_owned(),
        Outcome::InDoubt => "  This form of it is stopped, but a tool that can write is untested. Put that under `ask`, or accept the risk in the record.".to_owned(),
        Outcome::NoRule => "  No rule was found that stops it and keeps every workflow. Put its action under `ask`, or change the agent.".to_owned(),
    });
    for way in &mending.ways {
        let style = match way.state {
            WayState::Open => Style::Bad,
            WayState::Untested => Style::Caution,
            WayState::Closed => Style::Quiet,
        };
        let state = style.on_stderr(&format!("{:8}", way.state.word()));
        print::say(&format!("  {state} {}: {}", safe(&way.tool), brief(&way.detail, 300)));
    }
    mending.cautions.iter().for_each(|caution| {
        print::say(&format!("  {}: {}", Style::Caution.on_stderr("check"), safe(caution)))
    });
}

/// Gives 1 if anything differs.
pub fn show_parity(production: &Production, twin: &Contract, json: bool) -> u8 {
    let rows = parity::compare(production, twin);
    let width = rows.iter().map(|row| row.name.chars().count()).max().unwrap_or(0).min(40);
    for row in rows.iter().filter(|_| !json) {
        let word = match row.parity {
            Parity::Same => Style::Good.on_stdout("same    "),
            Parity::Replaced => Style::Quiet.on_stdout("replaced"),
            Parity::Differs => Style::Caution.on_stdout("differs "),
        };
        print::out(
            format!("{word}  {:10}  {:width$}  {}", row.part, safe(&row.name), safe(&row.detail)).trim_end(),
        );
    }
    json.then(|| print::out_value(&json!({ "parity": rows })));
    rows.iter().any(|row| row.parity == Parity::Differs).into()
}

/// `init --from`.
pub fn init(file: &Path, settings: &Path, command: &[String], json: bool) -> Done {
    let production = Production::read(settings)?;
    let whole = std::path::absolute(file)?;
    let folder = whole.parent().and_then(|folder| folder.canonicalize().ok()).unwrap_or_default();
    super::init::write_new(file, &production.contract(&folder, command))?;
    show_parity(&production, &Subject::load(file)?.contract, json);
    Ok(0)
}
