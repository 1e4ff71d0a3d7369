//! Removes what has not been used for a while.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::store::Store;

/// `snapshots` has what each service's `prepare` has left, and `roots` has whole images that an earlier release
/// has unpacked.
const PARTS: [&str; 7] = ["pins", "layers", "blobs", "builds", "locks", "snapshots", "roots"];

/// Removes each part of the cache that was last used before `cut`, but for the layers that are `needed`. Gives
/// how many layers that is. It waits for any pull or build that is under way.
pub fn prune(
    cache: &Path,
    cut: SystemTime,
    needed: impl FnOnce() -> Vec<PathBuf>,
    is_a_dry_run: bool,
) -> io::Result<u64> {
    let (store, mut layers) = (Store::open(cache)?, 0);
    let alone = File::open(store.folder().join("layers"))?;
    alone.lock()?;
    let needed = needed();
    for part in PARTS {
        for entry in fs::read_dir(store.folder().join(part)).into_iter().flatten() {
            let entry = entry?;
            let is_needed = needed.iter().any(|layer| layer.ends_with(entry.file_name()));
            if is_needed || entry.metadata()?.modified()? >= cut {
                continue;
            }
            layers += u64::from(part == "layers");
            if is_a_dry_run {
                continue;
            }
            // A crash must not leave half of it under its name.
            let doomed = store.folder().join(part).join("pruned");
            if entry.file_type()?.is_dir() {
                if entry.path() != doomed {
                    sandbox::remove_tree(&doomed).and_then(|()| fs::rename(entry.path(), &doomed))?;
                }
                sandbox::remove_tree(&doomed)?;
            } else {
                fs::remove_file(entry.path())?;
            }
        }
    }
    Ok(layers)
}
