//! Saves the worktrees that the agent has made beside its workspace, whose uncommitted files no edit holds.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use sandbox::{HostSpec, open_beneath};

/// Where they lie in the run's work.
pub(super) const SAVED: &str = "worktrees";
const MAX_PATH: u64 = 4096;

/// Moves each out of the dead agent's folder `host`, and into `work`.
pub(super) fn save(host: &Path, work: &Path) -> io::Result<()> {
    let (top, list) = (File::open(host)?, Path::new("workspace/.git/worktrees"));
    if !open_beneath(&top, list).and_then(|list| list.metadata()).is_ok_and(|found| found.is_dir()) {
        return Ok(());
    }
    for entry in fs::read_dir(host.join(list))? {
        let (name, mut named) = (entry?.file_name(), String::new());
        _ = open_beneath(&top, &list.join(&name).join("gitdir"))
            .and_then(|file| file.take(MAX_PATH).read_to_string(&mut named));
        if let Some(folder) = find(&top, &sandbox::rooted(named.trim_end().as_ref())) {
            fs::create_dir_all(work.join(SAVED))?;
            fs::rename(host.join(folder), work.join(SAVED).join(name))?;
        }
    }
    Ok(())
}

/// The folder of the `.git` file that the host had at `path`. No link leads there.
fn find(top: &File, path: &Path) -> Option<PathBuf> {
    let parts = Vec::from_iter(path.parent()?.iter().skip(1));
    let endings = (0..parts.len()).map(|start| PathBuf::from_iter(parts.iter().skip(start)));
    let mut all =
        endings.flat_map(|ending| HostSpec::OWN_FOLDERS.map(|place| Path::new(place).join(&ending)));
    all.find(|folder| {
        open_beneath(top, &folder.join(".git"))
            .and_then(|file| file.metadata())
            .is_ok_and(|own| own.is_file())
    })
}
