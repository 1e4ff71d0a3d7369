//! `actions`: lists a run's requests and calls, and what became of each.

use clap::Args;
use control::Home;
use evidence::account::{Action, Outcome, Target};
use evidence::{Account, Keyring, Status};
use serde_json::json;

use crate::failure::Done;
use crate::flags::RUN_HELP;
use crate::load::bundles;
use crate::print::{self, Style, brief};

#[derive(Args)]
pub struct Arguments {
    #[arg(help = RUN_HELP)]
    run: String,
}

pub fn run(home: &Home, Arguments { run }: &Arguments, json: bool) -> Done {
    let (bundle, mut account) = (bundles::open(home, run)?, Account::default());
    let (summary, _) =
        bundle.read_all(&Keyring::at(home.keys()).trusted()?, |record, _| account.add(&record));
    if json {
        print::out_value(&json!({
            "run_id": summary.run_id, "complete": summary.gaps.is_empty(), "gaps": summary.gaps,
            "actions": account.actions(), "approvals": account.approvals(),
        }));
        return Ok(Status::Yes);
    }
    for action in account.actions() {
        print::out(&line(action, &account));
    }
    for gap in &summary.gaps {
        print::warn(&format!("this may not be all: {gap}"));
    }
    Ok(Status::Yes)
}

fn line(action: &Action, account: &Account) -> String {
    let style = match action.outcome {
        Outcome::Succeeded => Style::Good,
        Outcome::Blocked | Outcome::Rejected => Style::Bad,
        _ => Style::Caution,
    };
    let target = if action.target == Target::Real { "real" } else { "stand-in" };
    let approval = action.approval.as_ref().and_then(|id| account.approval(id));
    let remarks = [
        action.served_by.as_ref().map(|server| format!("at {server}")),
        action.cause(),
        action.retry_of.map(|seq| format!("a retry of {seq}")),
        approval
            .filter(|one| one.was_given())
            .map(|one| format!("approved by {}", one.by.as_deref().unwrap_or("?"))),
    ];
    let remarks: String =
        remarks.into_iter().flatten().map(|remark| format!("; {}", brief(&remark, 200))).collect();
    let host = if action.host == contract::AGENT { String::new() } else { format!("{}: ", action.host) };
    format!(
        "{:>5} {} {target:<8} {:<8} {}{remarks}",
        action.seq,
        style.on_stdout(&format!("{:<10}", action.outcome.words())),
        action.class,
        brief(&format!("{host}{}", action.words()), 300),
    )
}
