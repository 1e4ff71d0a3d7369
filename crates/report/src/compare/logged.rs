//! How an evaluation's bundles differ from the samples in its logs.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::Path;

use evidence::Summary;

use crate::text::{brief, count};

/// For the name of each of Inspect's logs, its samples, as `ID_epoch_N`.
pub type Logged = BTreeMap<OsString, BTreeSet<String>>;

/// The run's log and its sample, as [`Logged`] names them.
fn place(summary: &Summary) -> Option<(&OsStr, String)> {
    let own = summary.sample.as_ref()?;
    Some((Path::new(own.log.as_ref()?).file_name()?, format!("{}_epoch_{}", own.sample, own.epoch?)))
}

/// Each sample of these runs' logs that has no run, with a run of the same log.
pub(super) fn absent<'a>(runs: impl Iterator<Item = &'a Summary>, logged: &Logged) -> Vec<(String, Summary)> {
    let mut present = BTreeMap::<_, (BTreeSet<String>, _)>::new();
    for (run, (log, sample)) in runs.filter_map(|run| Some((run, place(run)?))) {
        present.entry(log).or_insert((BTreeSet::new(), run)).0.insert(sample);
    }
    let mut all = Vec::new();
    for (log, (samples, beside)) in present {
        let lacking = logged.get(log).into_iter().flat_map(|own| own.difference(&samples));
        all.extend(lacking.map(|sample| (sample.clone(), beside.clone())));
    }
    all
}

/// Tells of logs with no run at all, and of samples with several.
pub(super) fn warnings<'a>(runs: impl Iterator<Item = &'a Summary>, logged: &Logged) -> Vec<String> {
    let places = Vec::from_iter(runs.filter_map(place));
    let logs = BTreeSet::from_iter(places.iter().map(|(log, _)| *log));
    let unmatched =
        logged.iter().filter(|(log, samples)| !samples.is_empty() && !logs.contains(log.as_os_str()));
    let unmatched = unmatched.map(|(log, _)| {
        format!("the log {} has no bundle, and is in no row", brief(&log.to_string_lossy(), 200))
    });
    let again = places.len() - BTreeSet::from_iter(&places).len();
    let retried =
        format!("{} tried a sample again: each attempt counts as a run", count(again as u64, "run"));
    unmatched.chain((again > 0).then_some(retried)).collect()
}
