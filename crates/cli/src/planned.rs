//! Works out what a file and its flags plan to run, and where, and tries that with a trial.

use std::collections::BTreeSet;
use std::path::Path;

use assurance::Report;
use batch::Plan;
use contract::{Batch, Stage};
use control::Home;
use evidence::Row;
use range::Refusal;

use crate::clearance::Trial;
use crate::cluster::Cluster;
use crate::failure::Failure;
use crate::flags::{Place, Planned};
use crate::load::contracts;
use crate::print;

/// Loads a batch file and prints its warnings. If the batch is to run on a cluster, it connects to that.
pub fn load_batch(file: &Path, stage: Option<Stage>, on: Place) -> Result<(Plan, Option<Cluster>), Failure> {
    let batch = Batch::load(file)?;
    let cluster = match on {
        Place::Local => None,
        Place::Kubernetes => Some(Cluster::connect(batch.kubernetes.clone())?),
    };
    let plan = contracts::plan(batch, stage, cluster.as_ref().map(Cluster::place).as_ref())?;
    for warning in BTreeSet::from_iter(plan.contracts.iter().flat_map(range::warnings)) {
        print::warn(&warning);
    }
    Ok((plan, cluster))
}

/// Runs a trial for `file`, which is a contract or a batch file.
pub fn run_trial(home: &Home, file: &Path, planned: &Planned, trial: &Trial<'_>) -> Result<Report, Failure> {
    if Batch::is_in(file) {
        return run_for_each_cell(home, file, planned, trial);
    }
    if planned.on == Place::Kubernetes {
        let help = "name the contract in one, under `contracts`";
        return Err(Refusal::new("--on kubernetes takes a batch file").help(help).into());
    }
    let mut contract = contracts::load(file, planned.stage.stage)?;
    contracts::choose_model(&mut contract, planned.model.clone())?;
    Ok(trial.run_here(&contract, home)?)
}

fn run_for_each_cell(
    home: &Home,
    file: &Path,
    planned: &Planned,
    trial: &Trial<'_>,
) -> Result<Report, Failure> {
    if planned.model.is_some() {
        return Err(Refusal::new("--model is for a contract").help("a batch file has `models`").into());
    }
    let (plan, cluster) = load_batch(file, planned.stage.stage, planned.on)?;
    let mut reports: Vec<Report> = match cluster {
        None => plan.contracts.iter().map(|own| trial.run_here(own, home)).collect::<Result<_, _>>()?,
        Some(cluster) => cluster.run_trial(&plan, trial, home)?,
    };
    if plan.contracts.len() != 1 {
        for (cell, report) in reports.iter_mut().enumerate() {
            for Row { family, .. } in &mut report.rows {
                *family = format!("{}: {family}", plan.label(cell));
            }
        }
    }
    Report::joined(reports).ok_or_else(|| Failure::new("the batch is empty"))
}
