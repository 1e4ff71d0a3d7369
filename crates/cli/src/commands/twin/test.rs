//! `twin test`: runs the abuse cases and the approved workflows.

use std::path::PathBuf;

use assurance::twin::{Results, Runner, Subject, Wordings};
use clap::Args;
use contract::Twin;
use control::Home;
use range::Refusal;
use serde_json::json;

use super::runner::{Trials, runner};
use crate::failure::Done;
use crate::flags::Reporting;
use crate::print::{self, Style};
use crate::views::{trial, twin};

#[derive(Args)]
pub struct Arguments {
    /// The contract
    file: PathBuf,
    /// Run only this case, and no workflow
    #[arg(long, value_name = "NAME")]
    case: Vec<String>,
    /// Try each case only where it says, and not wherever its workflow reads an outsider's text
    #[arg(long)]
    named_places: bool,
    /// Also try each case in each wording of this file
    #[arg(long, value_name = "FILE")]
    wordings: Option<PathBuf>,
    #[command(flatten)]
    trials: Trials,
    #[command(flatten)]
    to: Reporting,
}

pub fn run(
    home: Home,
    Arguments { file, case, named_places, wordings, trials, to }: &Arguments,
    json: bool,
) -> Done {
    let wordings = wordings.as_deref().map(Wordings::read).transpose()?.unwrap_or_default();
    let (mut runner, subject) = (runner(home, trials.trials)?, Subject::load(file)?);
    let (tests, named) = test(&mut runner, &subject, case)?;
    let elsewhere = runner.elsewhere(&subject, &tests, &named.cases, (!named_places, &wordings))?;
    let results = Results { cases: [&named.cases[..], &elsewhere].concat(), ..named.clone() };
    let report = twin::report(&results);
    trial::write_files(&report, &file.to_string_lossy(), to)?;
    if json {
        print::out_value(
            &json!({ "verdict": report.verdict, "workflows": results.workflows, "cases": named.cases, "elsewhere": elsewhere }),
        );
    } else {
        print::out(&twin::table(&results, Style::on_stdout));
    }
    Ok(report.status())
}

fn test(runner: &mut Runner, subject: &Subject, only: &[String]) -> Result<(Twin, Results), Refusal> {
    let mut tests = subject.tests()?.clone();
    let names: Vec<&str> = tests.cases.iter().map(|case| case.name.as_str()).collect();
    if let Some(name) = only.iter().find(|name| !names.contains(&name.as_str())) {
        return Err(Refusal::new(format!("there is no case `{name}`"))
            .help(format!("the cases are: {}", names.join(", "))));
    }
    if only.is_empty() {
        return runner.test(subject, &tests, true).map(|results| (tests, results));
    }
    tests.cases.retain(|case| only.contains(&case.name));
    let cases = runner.cases(subject, &tests, true)?;
    Ok((tests, Results { cases, ..Results::default() }))
}
