//! `batch`, and what other commands do with one.

use std::io;
use std::path::{Path, PathBuf};

use assurance::Statements;
use assurance::receipt::Receipt;
use batch::kubernetes::{self, Cluster, Remote};
use batch::{Folder, Halt, Head, Journal, Local, Plan, Wanted};
use contract::{Batch, Kubernetes, Stage};
use control::{Home, Live};
use evidence::{Bundle, Status};
use range::{Budget, Identity, Refusal, fingerprint};
use report::compare::Comparison;
use serde_json::json;

use super::{clearance, proof, receipts};
use crate::arguments::{self, batch::Where};
use crate::failure::{Done, Failure};
use crate::print::{self, safe};
use crate::progress::{self, Progress};

pub fn plan(batch: Batch, stage: Option<Stage>, place: Option<&serde_json::Value>) -> Result<Plan, Failure> {
    let batch = Batch { stage: stage.or(batch.stage), ..batch };
    let plan = Plan::new(batch, place, &mut Identity::new(None)?).map_err(|(label, error)| {
        print::say(&format!("In `{}`:", safe(&label)));
        error
    })?;
    plan.refuse_secrets()?;
    Ok(plan)
}

/// With the cluster, if it is to run there.
pub fn load(
    file: &Path,
    stage: Option<Stage>,
    on: Where,
) -> Result<(Plan, Option<(Cluster, Kubernetes)>), Failure> {
    let batch = Batch::load(file)?;
    let remote = match (on, batch.kubernetes.clone()) {
        (Where::Local, _) => None,
        (Where::Kubernetes, Some(settings)) => {
            Some((Cluster::connect(settings.namespace.as_deref())?, settings))
        }
        (Where::Kubernetes, None) => {
            let help = "add `kubernetes: {image: IMAGE, store: s3://BUCKET}`; docs/scale.md has the steps";
            return Err(Refusal::new("the batch file has no `kubernetes`").help(help).into());
        }
    };
    let place = remote.as_ref().map(|(cluster, settings)| kubernetes::place(settings, &cluster.site));
    let plan = plan(batch, stage, place.as_ref())?;
    let warnings: std::collections::BTreeSet<String> =
        plan.contracts.iter().flat_map(range::warnings).collect();
    warnings.iter().for_each(|warning| print::warn(warning));
    Ok((plan, remote))
}

pub fn batch(
    home: Home,
    arguments::batch::Batch { file, out, id, on, retry, force }: &arguments::batch::Batch,
    json: bool,
) -> Done {
    let (plan, remote) = load(file, None, *on)?;
    if remote.is_none() {
        for contract in &plan.contracts {
            fingerprint::of(contract, &home)?;
            proof::hold_to_requirements(contract, &home)?;
        }
    }
    let site = remote.as_ref().map(|(cluster, _)| cluster.site.clone());
    let folder = Folder::open(
        home,
        &plan,
        Wanted { kind: "batch", id: id.as_deref(), out: out.as_deref(), may_mix: *force },
        site,
    )?;
    _ = folder.home.note_last(&folder.head.batch_id);
    let (id, runs) = (&folder.head.batch_id, print::count(plan.runs() as u64, "run"));
    print::say(&safe(&format!(
        "{id}: {runs}, {} at a time, in {}",
        plan.batch.parallel,
        folder.path.display()
    )));
    advise(&plan);
    let mut progress = Progress::new(plan.runs());
    let halt = match remote {
        None => batch::run(&plan, &folder, &mut Local::new(&folder)?, retry, &mut |news| progress.show(news)),
        Some((cluster, settings)) => {
            let mut remote =
                Remote::new(cluster, settings, &plan, &folder, &mut |remark| print::warn(&remark))?;
            let cleared = clearance::clear(&plan, &mut remote, &folder.home)?;
            plan.cleared.get_or_init(|| cleared);
            batch::run(&plan, &folder, &mut remote, retry, &mut |news| progress.show(news))
        }
    };
    drop(progress);
    conclude(&folder, halt?, json)
}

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

fn conclude(Folder { path, head, home, .. }: &Folder, halt: Option<Halt>, json: bool) -> Done {
    let (tally, bundles, statements) = (Journal::read(path)?.tally(), bundles(path)?, Statements::of(home)?);
    let (comparison, receipt) =
        (Comparison::of(&bundles, &statements.trusted), Receipt::of(&bundles, &statements)?);
    let pages = [
        ("comparison.html", comparison.page()),
        ("comparison.json", format!("{:#}\n", json!(comparison))),
        ("receipt.yaml", receipts::to_text(&receipt.document(&statements), false)?),
    ];
    let missing: Vec<_> = bundles.iter().filter(|bundle| !Bundle::is_at(bundle.folder())).collect();
    missing.iter().take(10).for_each(|one| {
        print::warn(&format!(
            "there is no bundle at {}, so the receipt is not complete",
            one.folder().display()
        ))
    });
    pages
        .iter()
        .filter(|_| !bundles.is_empty())
        .try_for_each(|(name, text)| std::fs::write(path.join(name), text))?;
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
        comparison.warnings.iter().for_each(|warning| print::warn(warning));
    }
    print::say(&format!("\n{}", progress::account(&tally)));
    ended.iter().for_each(|why| print::say(&format!("The batch ended early: {why}.")));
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
    Ok(status.code())
}

/// In the order of the journal, with those that are missing.
pub fn bundles(folder: &Path) -> io::Result<Vec<Bundle>> {
    Ok(Journal::read(folder)?.bundles(folder))
}

/// The folder and the head of the batch that `run` names, if it names one.
pub fn named(home: &Home, run: &str) -> Option<(PathBuf, Head)> {
    let folder = home.resolve(run).ok().filter(|folder| !Bundle::is_at(folder))?;
    Head::read(&folder).map(|head| (folder, head))
}

pub fn show(folder: &Path, head: &Head, json: bool) -> Done {
    let tally = Journal::read(folder)?.tally();
    match json {
        true => print::out_value(
            &json!({ "batch_id": head.batch_id, "folder": folder.to_string_lossy(), "runs": tally }),
        ),
        false => print::out_lines(&format!("{}\n{}", head.batch_id, progress::account(&tally))),
    }
    Ok(0)
}

pub fn verify(folder: &Path, trusted: &[evidence::PublicKey], json: bool) -> Done {
    let all = bundles(folder)?;
    let flaw =
        |bundle: &Bundle| Some(format!("{}: {}", bundle.folder().display(), bundle.verify(trusted).err()?));
    let flaws: Vec<String> = all.iter().filter_map(flaw).collect();
    let is_good = flaws.is_empty() && !all.is_empty();
    if json {
        print::out_value(&json!({ "verified": is_good, "bundles": all.len(), "errors": flaws }));
    } else {
        flaws.iter().for_each(|flaw| print::out(&print::brief(flaw, 500)));
        print::out(&format!(
            "{} of {} verified",
            all.len() - flaws.len(),
            print::count(all.len() as u64, "bundle")
        ));
    }
    Ok(Status::of(is_good).code())
}

/// The batches whose own process has gone, and that may still have pods. With no `run`, all such.
pub fn orphans(home: &Home, run: Option<&str>) -> Vec<(PathBuf, Head)> {
    let entries = || std::fs::read_dir(home.runs()).into_iter().flatten().flatten().map(|entry| entry.path());
    let folders: Vec<PathBuf> =
        run.map_or_else(|| entries().collect(), |run| home.resolve(run).into_iter().collect());
    let busy = folders.into_iter().filter(|folder| folder.join(kubernetes::BUSY).exists());
    let headless = busy
        .filter_map(|folder| folder.canonicalize().ok())
        .filter(|folder| Live::with_bundle(home, folder).is_none());
    headless.filter_map(|folder| Head::read(&folder).map(|head| (folder, head))).collect()
}

pub fn stop_orphan((folder, head): (PathBuf, Head)) -> (String, io::Result<control::Stopped>) {
    let stopped = kubernetes::stop(&folder, &head).map_err(|refusal| io::Error::other(refusal.message));
    (head.batch_id, stopped.map(|()| control::Stopped::Ended))
}
