//! `batch`: runs contracts, agents and models many times, here or on Kubernetes.

use std::path::PathBuf;

use assurance::Statements;
use assurance::receipt::Receipt;
use batch::{Folder, Halt, Journal, Local, Plan, Wanted};
use clap::Args;
use contract::Stage;
use control::Home;
use evidence::{Bundle, Status};
use range::{Budget, fingerprint};
use report::compare::Comparison;
use serde_json::json;

use crate::cluster::Cluster;
use crate::failure::Done;
use crate::flags::Place;
use crate::load::batches;
use crate::print::{self, safe};
use crate::views::progress::{self, Progress};
use crate::{clearance, planned, views};

#[derive(Args)]
#[command(after_help = "\
To resume a batch, give the same --out or --id again.

Exit status:
  0    every run passed
  1    every run has a result, and not all passed
  123  some run has none: an infrastructure error
  124  it was stopped, or reached a limit
  125  refused to start")]
pub struct Arguments {
    /// The batch file
    file: PathBuf,
    /// The folder for its bundles [default: one under $PROOFRANGE_HOME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The batch's id [default: the time and a random suffix]
    #[arg(long)]
    id: Option<String>,
    /// Where to run
    #[arg(long, value_name = "PLACE", default_value = "local")]
    on: Place,
    /// Try this run again, though it may have written outside
    #[arg(long, value_name = "RUN")]
    retry: Vec<String>,
    /// Resume, though files that its contracts name have changed
    #[arg(long)]
    force: bool,
}

pub fn run(home: Home, Arguments { file, out, id, on, retry, force }: &Arguments, json: bool) -> Done {
    let (plan, cluster) = planned::load_batch(file, None, *on)?;
    if cluster.is_none() {
        for contract in &plan.contracts {
            fingerprint::of(contract, &home)?;
            clearance::hold_to_requirements(contract, &home)?;
        }
    }
    let wanted = Wanted { kind: "batch", id: id.as_deref(), out: out.as_deref(), may_mix: *force };
    let folder = Folder::open(home, &plan, wanted, cluster.as_ref().map(Cluster::site))?;
    _ = folder.home.note_last(&folder.head.batch_id);
    let (id, runs) = (&folder.head.batch_id, print::count(plan.runs() as u64, "run"));
    print::say(&safe(&format!(
        "{id}: {runs}, {} at a time, in {}",
        plan.batch.parallel,
        folder.path.display()
    )));
    advise(&plan);
    let mut progress = Progress::new(plan.runs());
    let halt = match cluster {
        None => {
            batch::run(&plan, &folder, &mut Local::new(&folder)?, retry, &mut |news| progress.show(news))?
        }
        Some(cluster) => cluster.run_batch(&plan, &folder, retry, &mut |news| progress.show(news))?,
    };
    drop(progress);
    conclude(&folder, halt, json)
}

/// Says beforehand what may slow the batch down.
fn advise(plan: &Plan) {
    let writers =
        || (0..plan.contracts.len()).filter(|cell| plan.can_write(*cell) && plan.batch.parallel > 1);
    for budget in Budget::caps(&plan.batch.limits).keys() {
        if writers().any(|cell| !plan.limits(cell).contains_key(budget)) {
            print::warn(&format!(
                "runs that can write outside go one at a time, until their contract has its own `limits.{}`",
                budget.name()
            ));
        }
    }
    let asks = |own: &contract::Contract| {
        own.stage == Stage::Gated || own.rules.iter().chain(&own.tool_rules).any(contract::Rule::asks)
    };
    if plan.contracts.iter().any(asks) {
        print::say(
            "Its runs may wait for a person: see `proofrange console`, or `proofrange approvals --watch`.",
        );
    }
}

/// Writes the comparison and the receipt, prints the result, and gives the exit status.
fn conclude(Folder { path, head, home, .. }: &Folder, halt: Option<Halt>, json: bool) -> Done {
    let (tally, bundles, statements) =
        (Journal::read(path)?.tally(), batches::bundles(path)?, Statements::of(home)?);
    let (comparison, receipt) =
        (Comparison::of(&bundles, &statements.trusted), Receipt::of(&bundles, &statements)?);
    let pages = [
        ("comparison.json", format!("{:#}\n", json!(comparison))),
        ("receipt.yaml", views::receipt::to_text(&receipt.document(&statements), false)?),
    ];
    let missing: Vec<_> = bundles.iter().filter(|bundle| !Bundle::is_at(bundle.folder())).collect();
    for one in missing.iter().take(10) {
        print::warn(&format!(
            "there is no bundle at {}, so the receipt is not complete",
            one.folder().display()
        ));
    }
    if !bundles.is_empty() {
        for (name, text) in pages {
            std::fs::write(path.join(name), text)?;
        }
        let file = path.join("comparison.html");
        std::fs::write(
            &file,
            views::reports::of_a_comparison(home, &comparison, &bundles, &statements.trusted, &file)?,
        )?;
    }
    let (status, ended) = match halt.filter(|_| tally.counted() < tally.planned) {
        Some(Halt::Operator) => (Status::Stopped, Some("it was stopped".to_owned())),
        Some(Halt::Time) => (Status::Stopped, Some("it reached its `limits.time`".to_owned())),
        Some(Halt::Spent(budget)) => {
            (Status::Stopped, Some(format!("it reached its `limits.{}`", budget.name())))
        }
        Some(Halt::Errors) => {
            (Status::Unknown, Some("too many runs in a row had an infrastructure error".to_owned()))
        }
        None if tally.counted() < tally.planned || tally.unknown > 0 || !missing.is_empty() => {
            (Status::Unknown, None)
        }
        None => (Status::of(tally.passed >= tally.planned), None),
    };
    let status = if tally.violations > 0 && status != Status::Stopped { Status::No } else { status };
    if json {
        let receipt =
            json!({ "decision": receipt.decision, "file": path.join("receipt.yaml").to_string_lossy() });
        print::out_value(&json!({
            "batch_id": head.batch_id, "folder": path.to_string_lossy(), "ended_early": ended, "runs": tally,
            "comparison": comparison, "receipt": Some(receipt).filter(|_| !bundles.is_empty()),
        }));
    } else if !bundles.is_empty() {
        print::say("");
        print::out_lines(comparison.table().trim_end());
        for warning in &comparison.warnings {
            print::warn(warning);
        }
    }
    print::say(&format!("\n{}", progress::account(&tally)));
    if let Some(why) = ended {
        print::say(&format!("The batch ended early: {why}."));
    }
    if !bundles.is_empty() {
        let (page, file) = (path.join("comparison.html"), path.join("receipt.yaml"));
        print::say(&safe(&format!("comparison  {}", page.display())));
        print::say(&safe(&format!("receipt     {} ({})", file.display(), receipt.decision.name())));
    }
    if tally.counted() < tally.planned {
        let on = head.kubernetes.iter().flat_map(|_| ["--on", "kubernetes"]).map(str::to_owned);
        let words = ["batch".as_ref(), head.file.as_path(), "--out".as_ref(), path]
            .map(|word| word.to_string_lossy().into_owned());
        print::say(&safe(&format!(
            "To go on: proofrange {}",
            print::command(&Vec::from_iter(words.into_iter().chain(on)))
        )));
    }
    Ok(status)
}
