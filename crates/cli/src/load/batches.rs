//! The folders of batches that have been started.

use std::io;
use std::path::{Path, PathBuf};

use batch::{Head, Journal};
use control::{Home, Live};
use evidence::Bundle;

/// The folder and the head of the batch that `run` names, if it names one.
pub fn named(home: &Home, run: &str) -> Option<(PathBuf, Head)> {
    let folder = home.resolve(run).ok().filter(|folder| !Bundle::is_at(folder))?;
    Head::read(&folder).map(|head| (folder, head))
}

/// A batch's bundles in the order of its journal, including those that are missing.
pub fn bundles(folder: &Path) -> io::Result<Vec<Bundle>> {
    Ok(Journal::read(folder)?.bundles(folder))
}

/// The batches whose own process has gone, and that may still have pods. `run` narrows that to one.
pub fn orphans(home: &Home, run: Option<&str>) -> Vec<(PathBuf, Head)> {
    let entries = || std::fs::read_dir(home.runs()).into_iter().flatten().flatten().map(|entry| entry.path());
    let folders: Vec<PathBuf> =
        run.map_or_else(|| entries().collect(), |run| home.resolve(run).into_iter().collect());
    let busy = folders.into_iter().filter(|folder| folder.join(batch::PODS_MARKER).exists());
    let headless = busy
        .filter_map(|folder| folder.canonicalize().ok())
        .filter(|folder| Live::with_bundle(home, folder).is_none());
    headless.filter_map(|folder| Head::read(&folder).map(|head| (folder, head))).collect()
}
