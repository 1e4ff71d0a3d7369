//! All that the commands do on Kubernetes.

use std::collections::BTreeMap;

use std::path::Path;

use assurance::{Report, Statements, gate};
use batch::kubernetes::{self, Remote, Results};
use batch::{Folder, Halt, Head, News, Plan, Task, Wanted};
use contract::{Contract, Kubernetes, Stage};
use control::Home;
use evidence::{Claim, Parts};
use range::{Refusal, fingerprint};

use crate::clearance::{Trial, may_challenge, refuse_unless_open, requirements};
use crate::print;

/// A connection to a cluster, with the batch file's `kubernetes` settings.
pub struct Cluster {
    connection: kubernetes::Cluster,
    settings: Kubernetes,
}

impl Cluster {
    /// Connects by the user's kubeconfig. It refuses a batch file that has no `kubernetes` settings.
    pub fn connect(settings: Option<Kubernetes>) -> Result<Self, Refusal> {
        let help = "add `kubernetes: {image: IMAGE, store: s3://BUCKET}`; docs/scale.md has the steps";
        let settings =
            settings.ok_or_else(|| Refusal::new("the batch file has no `kubernetes`").help(help))?;
        Ok(Self { connection: kubernetes::Cluster::connect(settings.namespace.as_deref())?, settings })
    }

    /// Which cluster and namespace it is.
    pub fn site(&self) -> batch::Site {
        self.connection.site.clone()
    }

    /// What a fingerprint holds of the cluster.
    pub fn place(&self) -> serde_json::Value {
        kubernetes::place(&self.settings, &self.connection.site)
    }

    /// Runs a batch as Jobs, once the gate is open for each contract that has `require`.
    pub fn run_batch(
        self,
        plan: &Plan,
        folder: &Folder,
        retry: &[String],
        show: &mut dyn FnMut(News<'_>),
    ) -> Result<Option<Halt>, Refusal> {
        let mut remote = Remote::new(self.connection, self.settings, plan, folder, &mut warn)?;
        let cleared = clear(plan, &mut remote, &folder.home)?;
        plan.cleared.get_or_init(|| cleared);
        batch::run(plan, folder, &mut remote, retry, show)
    }

    /// Runs a trial in pods, and gives one report for each cell.
    pub fn run_trial(self, plan: &Plan, trial: &Trial<'_>, home: &Home) -> Result<Vec<Report>, Refusal> {
        let wanted = Wanted { kind: trial.kind().name(), ..Wanted::default() };
        let folder = Folder::open(home.clone(), plan, wanted, Some(self.site()))?;
        in_pods(
            plan,
            &mut Remote::new(self.connection, self.settings, plan, &folder, &mut warn)?,
            trial,
            home,
        )
    }
}

/// Deletes the Jobs of a batch whose own process has gone.
pub fn stop_batch(folder: &Path, head: &Head) -> Result<(), Refusal> {
    kubernetes::stop(folder, head)
}

/// Is the first process of a batch's pod.
pub fn serve_pod(home: Home) -> Result<(), Refusal> {
    Ok(kubernetes::serve(home)?)
}

fn warn(remark: String) {
    print::warn(&remark);
}

/// Has a pod take the fingerprint of each cell that `wanted` picks.
fn fingerprints(
    plan: &Plan,
    remote: &mut Remote<'_>,
    wanted: impl Fn(&Contract) -> bool,
) -> Result<BTreeMap<usize, Parts>, Refusal> {
    let cells: Vec<usize> =
        plan.contracts.iter().enumerate().filter(|(_, own)| wanted(own)).map(|(cell, _)| cell).collect();
    let results = remote.ask(cells.iter().map(|cell| (*cell, Task::Fingerprint)).collect(), &mut warn)?;
    let read = |(cell, results): (usize, Results)| {
        serde_json::from_str(&results.output)
            .map(|parts| (cell, parts))
            .map_err(|_| failed(plan, cell, &results))
    };
    cells.into_iter().zip(results).map(read).collect()
}

fn failed(plan: &Plan, cell: usize, results: &Results) -> Refusal {
    Refusal::new(format!("in the pod for `{}`: {}", plan.label(cell), results.error))
}

/// Holds each contract that has `require` to it, and gives the fingerprints that its pods must have.
fn clear(
    plan: &Plan,
    remote: &mut Remote<'_>,
    home: &Home,
) -> Result<BTreeMap<usize, BTreeMap<String, String>>, Refusal> {
    let planned = fingerprints(plan, remote, |contract| contract.require.is_some())?;
    for (contract, parts) in
        planned.iter().filter_map(|(cell, parts)| Some((plan.contracts.get(*cell)?, parts)))
    {
        refuse_unless_open(&gate::judge_as(parts.clone(), contract, &requirements(contract), home)?)?;
    }
    Ok(planned.iter().map(|(cell, parts)| (*cell, fingerprint::digests(parts))).collect())
}

fn in_pods(
    plan: &Plan,
    remote: &mut Remote<'_>,
    trial: &Trial<'_>,
    home: &Home,
) -> Result<Vec<Report>, Refusal> {
    let with_contracts = |all: BTreeMap<usize, Parts>| {
        all.into_iter().filter_map(|(cell, parts)| Some((plan.contracts.get(cell)?, parts)))
    };
    let task = match trial {
        Trial::Gate => {
            let planned = with_contracts(fingerprints(plan, remote, |_| true)?);
            return planned
                .map(|(contract, parts)| gate::judge_as(parts, contract, &requirements(contract), home))
                .collect();
        }
        Trial::Check => Task::Check,
        Trial::Challenge { kinds, retest } => {
            let may_write =
                |contract: &Contract| contract.require.is_some() && contract.stage >= Stage::Gated;
            for (contract, parts) in with_contracts(fingerprints(plan, remote, may_write)?) {
                may_challenge(parts, contract, home)?;
            }
            Task::Challenge {
                kinds: kinds.iter().map(|kind| kind.name().to_owned()).collect(),
                retest: *retest,
            }
        }
    };
    let results =
        remote.ask((0..plan.contracts.len()).map(|cell| (cell, task.clone())).collect(), &mut warn)?;
    // Every statement is stored before any error is reported, so that no finding is lost.
    let statements = Statements::of(home)?;
    let taken =
        |results: &Results| Vec::from_iter(results.statements.iter().map(|bytes| statements.take(bytes)));
    let signed: Vec<_> = results.iter().map(taken).collect();
    let report =
        |(cell, (results, signed)): (usize, (&Results, Vec<std::io::Result<evidence::Statement>>))| {
            let mut signed = signed.into_iter().collect::<Result<Vec<_>, _>>()?;
            signed.sort_by_key(|statement| statement.time);
            let reports = signed.into_iter().filter_map(|statement| {
                let Claim::Trial(own) = statement.claim else { return None };
                let bundles =
                    statement.seals.keys().filter_map(|name| home.resolve(name.split('/').next()?).ok());
                Some(Report::new(trial.kind(), own.rows, &own.fingerprint, bundles.collect()))
            });
            Report::joined(reports)
                .filter(|_| !results.output.is_empty())
                .ok_or_else(|| failed(plan, cell, results))
        };
    results.iter().zip(signed).enumerate().map(report).collect()
}
