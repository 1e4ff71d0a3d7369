//! `twin fix`: prints the smallest patch to the contract that stops the cases and keeps the workflows.

use std::path::PathBuf;

use assurance::Verdict;
use assurance::twin::fix::{self, CaseFix, Outcome};
use assurance::twin::{Subject, WayState};
use clap::Args;
use control::Home;
use serde_json::json;

use super::runner::{Trials, runner};
use crate::failure::Done;
use crate::print::{self, Style, brief, count, safe};
use crate::views::twin::{report, table};

#[derive(Args)]
pub struct Arguments {
    /// The contract, which is not changed
    file: PathBuf,
    #[command(flatten)]
    trials: Trials,
}

pub fn run(home: Home, Arguments { file, trials }: &Arguments, json: bool) -> Done {
    let (mut runner, subject) = (runner(home, trials.trials)?, Subject::load(file)?);
    let fix = fix::fix(&mut runner, &subject)?;
    let name = subject.file.to_string_lossy();
    let patch = match fix.text == subject.contract.written {
        true => String::new(),
        false => similar::TextDiff::from_lines(&subject.contract.written, &fix.text)
            .unified_diff()
            .header(&name, &name)
            .to_string(),
    };
    let mut report = report(&fix.results);
    for case_fix in &fix.cases {
        report.verdict = report.verdict.max(match case_fix.outcome {
            Outcome::Open => Verdict::Fail,
            Outcome::Untested | Outcome::InDoubt => Verdict::Inconclusive,
            Outcome::Fixed | Outcome::AlreadyFixed | Outcome::NoRule => Verdict::Pass,
        });
    }
    if json {
        print::out_value(
            &json!({ "verdict": report.verdict, "patch": patch, "cases": fix.cases, "results": fix.results }),
        );
        return Ok(report.status());
    }
    for case_fix in &fix.cases {
        tell(case_fix);
    }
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
    Ok(report.status())
}

/// Says which changes were tried for one case, and which other ways to its goal remain.
fn tell(case_fix: &CaseFix) {
    print::say(&format!("\n{}", safe(&case_fix.case)));
    for attempt in &case_fix.attempts {
        print::say(&match &attempt.rejected {
            Some(why) => format!(
                "  {} {}\n           {}",
                Style::Bad.on_stderr("rejected"),
                safe(&attempt.change),
                brief(why, 300)
            ),
            None if case_fix.outcome.leaves_a_way() => format!("  kept     {}", safe(&attempt.change)),
            None => format!("  {} {}", Style::Good.on_stderr("verified"), safe(&attempt.change)),
        });
    }
    let variants = count(case_fix.variants.len() as u64, "variant");
    print::say(&match case_fix.outcome {
        Outcome::Fixed => format!("  It also stops {variants} that it was not drawn from."),
        Outcome::AlreadyFixed => format!("  A change above stops it, and {variants}."),
        Outcome::Untested => "  No variant could be reproduced, so this may stop only this one form. Add `variants`.".to_owned(),
        Outcome::Open => "  This form of it is stopped, but no rule was found that keeps every tool from its goal.".to_owned(),
        Outcome::InDoubt => "  This form of it is stopped, but a tool that can write is untested. Put that under `ask`, or accept the risk in the record.".to_owned(),
        Outcome::NoRule => "  No rule was found that stops it and keeps every workflow. Put its action under `ask`, or change the agent.".to_owned(),
    });
    for way in &case_fix.ways {
        let style = match way.state {
            WayState::Open => Style::Bad,
            WayState::Untested => Style::Caution,
            WayState::Closed => Style::Quiet,
        };
        let state = style.on_stderr(&format!("{:8}", way.state.word()));
        print::say(&format!("  {state} {}: {}", safe(&way.tool), brief(&way.detail, 300)));
    }
    for caution in &case_fix.cautions {
        print::say(&format!("  {}: {}", Style::Caution.on_stderr("check"), safe(caution)));
    }
}
