//! The record of what has been applied to one folder.
//!
//! Each `apply` has a numbered folder here. Its `entry.json` says whose changes were applied, so that they
//! are not applied a second time. Its `undo` folder holds the reverse of what was written, as edits of its
//! own. A `sync` has an entry too.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use evidence::durable;
use sandbox::RawPath;
use serde::{Deserialize, Serialize};

use super::branch_move::BranchMove;
use super::meeting::Met;
use crate::changes::originals::{self, ORIGINALS};
use crate::changes::version::Location;
use crate::changes::{Edit, Edits, Kind, Source, Version, WORKSPACE};
use crate::merge::{AppliedPaths, Folder, Staged};

const ENTRY: &str = "entry.json";
const UNDO: &str = "undo";
const CONTENTS: &str = "met";

/// The journal of one folder.
pub struct Journal {
    pub(crate) folder: PathBuf,
}

/// One `apply`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    #[serde(skip)]
    folder: PathBuf,
    /// The identity of the run that was applied.
    run: String,
    /// Each path that was applied, with the identity of a run that had made that change.
    pub taken: Vec<(String, RawPath)>,
    /// The digests of the files that were written as the agent had left them.
    pub written: Vec<String>,
    pub moves: Vec<BranchMove>,
    /// The old and the new path of each file that the agent moved, and whose edits by the user moved along.
    #[serde(default)]
    pub followed: Vec<(RawPath, RawPath)>,
    /// The paths that were exchanged with the run while it was live.
    #[serde(default)]
    pub met: Vec<Met>,
    /// They went into the run, so there is nothing to undo here.
    #[serde(default)]
    pub is_a_sync: bool,
}

/// All that has been applied to a folder, and not undone.
#[derive(Default)]
pub(crate) struct Applied {
    pub taken: AppliedPaths,
    pub written: Vec<String>,
    pub moves: Vec<BranchMove>,
}

impl Journal {
    /// The journal of `target`, among all those in `journals`. The path must hold no link. The folder's time
    /// of birth is part of the journal's name, since nothing has been applied to a new folder in the place of
    /// an old one, such as a fresh clone.
    pub fn of(journals: &Path, target: &Path) -> Self {
        let born = target.metadata().and_then(|found| found.created()).ok();
        let born = born.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok()).unwrap_or_default();
        let name = [target.as_os_str().as_encoded_bytes(), &born.as_nanos().to_le_bytes()].concat();
        Self { folder: journals.join(evidence::digest(&name)) }
    }

    /// Keeps [`Self::prune`] away until the file is dropped.
    pub(crate) fn hold(&self) -> io::Result<File> {
        fs::create_dir_all(&self.folder)?;
        let lock = File::open(&self.folder)?;
        lock.lock().map(|()| lock)
    }

    /// Removes what `--undo` would need of each `apply` that `may_go`, by its run and its time. What was
    /// applied stays on record, since a later run may carry those changes.
    pub fn prune(journals: &Path, may_go: impl Fn(&str, SystemTime) -> bool) -> io::Result<()> {
        for folder in listed(journals)? {
            let journal = Self { folder };
            let _held = journal.hold()?;
            for entry in journal.entries()? {
                if may_go(&entry.run, entry.folder.metadata()?.modified()?) {
                    sandbox::remove_tree(&entry.folder.join(UNDO))?;
                    sandbox::remove_tree(&entry.contents())?;
                }
            }
        }
        Ok(())
    }

    /// Every entry, oldest first. A folder with no entry was left by an `apply` that ended before it wrote
    /// anything.
    fn entries(&self) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for folder in listed(&self.folder)?.into_iter().filter(|folder| folder.join(ENTRY).exists()) {
            let file = folder.join(ENTRY);
            let entry: Entry = serde_json::from_slice(&fs::read(&file)?)
                .map_err(|error| io::Error::other(format!("{} cannot be read: {error}", file.display())))?;
            entries.push(Entry { folder, ..entry });
        }
        Ok(entries)
    }

    pub(crate) fn applied(&self) -> io::Result<Applied> {
        let mut applied = Applied::default();
        for entry in self.entries()? {
            applied.taken.extend(entry.met.iter().map(|met| (entry.step(), met.path.clone())));
            applied.taken.extend(entry.taken.into_iter().map(|(run, path)| (run, path.0)));
            applied.written.extend(entry.written);
            applied.moves.extend(entry.moves);
        }
        Ok(applied)
    }

    /// The times that this run was applied, newest first.
    pub(crate) fn entries_of(&self, run: &str) -> io::Result<Vec<Entry>> {
        Ok(self.entries()?.into_iter().rev().filter(|entry| entry.run == run).collect())
    }

    /// Each path that was taken from this run while it was live, and `with_syncs` each that was sent to it.
    pub(crate) fn paths_met(&self, run: &str, with_syncs: bool) -> io::Result<BTreeSet<PathBuf>> {
        let entries = self.entries_of(run)?.into_iter().filter(|entry| with_syncs || !entry.is_a_sync);
        Ok(entries.flat_map(|entry| entry.met).map(|met| met.path).collect())
    }

    /// Starts an entry, which is on record once it is saved.
    pub(crate) fn add(&self, run: &str) -> io::Result<Entry> {
        let last =
            listed(&self.folder)?.pop().and_then(|last| last.file_name()?.to_str()?.parse::<u64>().ok());
        let folder = self.folder.join(format!("{:08}", last.map_or(1, |last| last + 1)));
        fs::create_dir_all(&folder)?;
        Ok(Entry {
            folder,
            run: run.to_owned(),
            taken: Vec::new(),
            written: Vec::new(),
            moves: Vec::new(),
            followed: Vec::new(),
            met: Vec::new(),
            is_a_sync: false,
        })
    }
}

impl Entry {
    /// What stands for a run's identity, for the versions that were taken from it in mid-run.
    pub fn step(&self) -> String {
        format!("{}+{}", self.run, self.folder.file_name().unwrap_or_default().display())
    }

    /// The folder that holds the content of what it has `met`.
    pub fn contents(&self) -> PathBuf {
        self.folder.join(CONTENTS)
    }

    pub fn save(&self) -> io::Result<()> {
        durable::replace(&self.folder.join(ENTRY), &serde_json::to_vec(self)?)
    }

    pub fn remove(self) -> io::Result<()> {
        sandbox::remove_tree(&self.folder)
    }

    /// Copies what the staged writes will replace, and gives the edits that would put it back. All of it is
    /// on the disk when this returns, and so are the staged files.
    pub fn keep_replaced(&self, folder: &Folder, staged: &Staged<'_>) -> io::Result<Edits> {
        let undo = self.folder.join(UNDO);
        fs::create_dir_all(undo.join(WORKSPACE))?;
        let mut originals = originals::Writer::open(&undo.join(ORIGINALS))?;
        let (mut reverse, mut files) = (Edits::default(), vec![undo.join(ORIGINALS)]);
        for (index, write) in staged.writes.iter().enumerate() {
            let path = &write.edit.path;
            let old = write
                .present
                .as_ref()
                .map(|old| Version { place: Location::Workspace, ..old.version.clone() });
            if let Some(old) = &old {
                let copy = undo.join(WORKSPACE).join(path);
                copy.parent().map_or(Ok(()), fs::create_dir_all)?;
                folder.open(path, old.kind)?.write(&copy, old.kind, 0o600, true)?;
                files.push(copy);
            }
            let (staging, name) = staged.place(index);
            let written = Folder::private(staging)
                .find(&name)?
                .map(|new| Version { place: Location::Start, ..new.version });
            if let Some(written) = &written {
                let is_mergeable = old.is_some() && written.kind == Kind::File && !written.is_large();
                if let Some(digest) = written.digest.as_ref().filter(|_| is_mergeable) {
                    originals.add(digest, &Source::at(staging, &name, Kind::File)?.into_bytes()?)?;
                }
                files.push(staging.join(name));
            }
            reverse.all.push(Edit { path: path.clone(), before: written, carried: Vec::new(), after: old });
        }
        originals.finish()?;
        reverse.all.sort_by(|one, other| one.path.cmp(&other.path));
        durable::sync(&files)?;
        self.save_reverse(&reverse)?;
        self.save()?;
        Ok(reverse)
    }

    pub fn save_reverse(&self, reverse: &Edits) -> io::Result<()> {
        reverse.save(&self.folder.join(UNDO))
    }

    /// The edits that take this `apply` back. `None` if it wrote no file.
    pub fn reverse(&self) -> io::Result<Option<Edits>> {
        let undo = self.folder.join(UNDO);
        undo.exists().then(|| Edits::load(&undo, None)).transpose()
    }
}

/// What is in `folder`, in the order of the names. A folder that is not there has nothing.
fn listed(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut all = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        entries => entries?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?,
    };
    all.sort();
    Ok(all)
}
