//! Puts files on the disk, so that they outlast a power cut.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// For more than this many, syncing their whole file system is quicker.
const MAX_ONE_BY_ONE: usize = 64;

/// Syncs these files and folders, and the folders that name them.
pub fn sync(paths: &[PathBuf]) -> io::Result<()> {
    let folders: BTreeSet<&Path> = paths.iter().filter_map(|path| path.parent()).collect();
    if paths.len() + folders.len() > MAX_ONE_BY_ONE {
        let mut devices = BTreeSet::new();
        for folder in folders {
            if devices.insert(folder.metadata()?.dev()) {
                rustix::fs::syncfs(File::open(folder)?)?;
            }
        }
        return Ok(());
    }
    // A link or a pipe is all in its folder's entry.
    let has_content =
        |path: &&Path| path.symlink_metadata().is_ok_and(|found| found.is_file() || found.is_dir());
    let all = paths.iter().map(PathBuf::as_path).filter(has_content).chain(folders);
    // Side by side, so that they share one commit of the file system's journal.
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for path in all {
            let sync = move || File::open(path)?.sync_all();
            match std::thread::Builder::new().spawn_scoped(scope, sync) {
                Ok(thread) => threads.push(thread),
                Err(_) => sync()?,
            }
        }
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().map_err(|_| io::Error::other("a sync failed"))?)
    })
}

/// Gives `path` this content. After any crash it has either that or what it had before.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let draft = path.with_extension("draft");
    let mut file = File::create(&draft)?;
    file.write_all(bytes).and_then(|()| file.sync_all()).inspect_err(|_| _ = fs::remove_file(&draft))?;
    fs::rename(draft, path)?;
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}
