//! Keeps the layers of live runs and of snapshots from being pruned.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use control::Home;

use crate::snapshot::Snapshot;

/// In a live run's folder.
const IN_USE: &str = "layers.json";

/// Notes the layers that a live run's hosts stand on.
pub(crate) fn note_in_use(live: &Path, layers: &[&PathBuf]) -> io::Result<()> {
    if layers.is_empty() { Ok(()) } else { fs::write(live.join(IN_USE), serde_json::to_vec(layers)?) }
}

/// Removes what has not been used for `age` from the cache of images, and gives how many layers that is.
pub fn prune_cache(home: &Home, age: Duration, is_a_dry_run: bool) -> io::Result<u64> {
    let in_use = || {
        let notes = fs::read_dir(home.live()).into_iter().flatten().flatten();
        let notes = notes.filter_map(|run| fs::read(run.path().join(IN_USE)).ok());
        let live = notes.flat_map(|note| serde_json::from_slice::<Vec<PathBuf>>(&note).unwrap_or_default());
        live.chain(Snapshot::list(home).into_iter().flat_map(Snapshot::layers)).collect()
    };
    let cut = SystemTime::now().checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH);
    images::prune(&home.cache(), cut, in_use, is_a_dry_run)
}
