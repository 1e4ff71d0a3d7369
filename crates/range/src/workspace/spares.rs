//! Keeps a large workspace's copy after its run, so that the next run in that folder copies only what has changed.
//!
//! A spare copy is a folder with the tree, its manifest, and notes on what it has been searched for. A run takes
//! one by renaming it into its own folder, so no two runs have the same, and a crash leaves none half made.

use std::collections::VecDeque;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use edits::{COPY, MANIFEST, UNTOUCHED};
use sandbox::{Earlier, Found, Left, Manifest, Treatment, Untouched};
use serde::{Deserialize, Serialize};

use crate::run::context::Run;

/// Its folder, within the live run's.
pub(crate) const SPARE: &str = "spare";
const NOTES: &str = "notes.json";
/// A smaller tree is copied about as fast as a run starts.
const LEAST_FILES: usize = 1000;
const LEAST_BYTES: u64 = 32 << 20;
/// Two agents often work in one project at once.
const MAX_PER_PROJECT: usize = 2;
const MAX_IN_ALL: usize = 8;
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3600);
const MAX_GROUNDS: usize = 8;

#[derive(Default, Serialize, Deserialize)]
struct Notes {
    /// How often the copy has been used before.
    round: u32,
    /// The grounds on which its files have been judged, each with the last round that had them. The latest is first.
    grounds: VecDeque<(String, u32)>,
}

/// The part that one run has in the spare copies of its workspace.
pub(crate) struct Spare {
    /// Where all of them wait.
    store: PathBuf,
    /// Each one's name starts with this. A restart changes it, since nothing has made the copies durable.
    boot: String,
    /// The start of the names of those that would fit this run.
    project: String,
    /// In the live run's folder, and removed with it.
    own: PathBuf,
    notes: Notes,
    bytes: u64,
}

impl Spare {
    /// `None` if a copy of `origin` could not be trusted again.
    pub fn of(run: &Run<'_>, origin: &Path, owner: Option<u32>) -> io::Result<Option<Self>> {
        let short = |text: String| evidence::digest(text.as_bytes()).chars().take(16).collect::<String>();
        let boot = short(edits::boot_id()?);
        let project = format!("{boot}-{}", short(format!("{origin:?} {owner:?}")));
        let (store, own) = (run.home.spare_copies(), run.claim.folder().join(SPARE));
        let spare = Self { store, boot, project, own, notes: Notes::default(), bytes: 0 };
        Ok((sandbox::keeps_change_times(run.claim.folder())? && sandbox::keeps_change_times(origin)?)
            .then_some(spare))
    }

    /// Does what [`sandbox::copy_tree`] does, from a spare copy if there is one. `grounds` stand for all that
    /// `treat` goes by when it judges a file, beside the file itself.
    pub fn copy(
        &mut self,
        (from, to): (&Path, &Path),
        (owner, room): (Option<u32>, u64),
        grounds: String,
        treat: impl Fn(&Found<'_>) -> io::Result<Treatment> + Sync,
    ) -> io::Result<(Manifest, Vec<Left>)> {
        let renewed = self
            .take(to, &grounds)
            .and_then(|earlier| sandbox::renew_tree(from, to, earlier, owner, room, &treat));
        let copied = match renewed {
            Ok(copied) => copied,
            Err(error) => {
                tracing::debug!(%error, "no spare copy serves");
                self.notes = Notes::default();
                sandbox::remove_tree(to)?;
                sandbox::renew_tree(from, to, Earlier::default(), owner, room, treat)?
            }
        };
        self.notes.grounds.retain(|(own, _)| *own != grounds);
        self.notes.grounds.push_front((grounds, self.notes.round));
        self.notes.grounds.truncate(MAX_GROUNDS);
        Ok(copied)
    }

    fn take(&mut self, to: &Path, grounds: &str) -> io::Result<Earlier> {
        let mut fitting = self.waiting().into_iter().filter(|(name, _)| name.starts_with(&self.project));
        fitting
            .find(|(name, _)| fs::rename(self.store.join(name), &self.own).is_ok())
            .ok_or(io::ErrorKind::NotFound)?;
        let notes: Notes = serde_json::from_slice(&fs::read(self.own.join(NOTES))?)?;
        let manifest = Manifest::load(&self.own.join(MANIFEST))?;
        let untouched = Untouched::load(&self.own.join(UNTOUCHED))?;
        fs::rename(self.own.join(COPY), to)?;
        let passed_up_to = notes.grounds.iter().find(|(own, _)| own == grounds).map(|(_, round)| *round);
        self.notes = Notes { round: notes.round + 1, ..notes };
        Ok(Earlier { manifest, untouched, round: self.notes.round, passed_up_to })
    }

    /// The name of each copy in the store, and when its run ended. The latest is first.
    fn waiting(&self) -> Vec<(String, SystemTime)> {
        let dated = |entry: fs::DirEntry| {
            Some((entry.file_name().into_string().ok()?, entry.metadata().ok()?.modified().ok()?))
        };
        let mut all =
            Vec::from_iter(fs::read_dir(&self.store).into_iter().flatten().flatten().filter_map(dated));
        all.sort_by_key(|(_, ended)| std::cmp::Reverse(*ended));
        all
    }

    /// `None` unless the copy that `manifest` describes is worth keeping.
    pub fn for_a_copy_of(self, manifest: &Manifest) -> Option<Self> {
        let (files, bytes) = manifest.size();
        (files >= LEAST_FILES || bytes >= LEAST_BYTES).then_some(Self { bytes, ..self })
    }

    /// Makes the folder to which the work gives up its copy. The next run may use half of what is free then.
    pub fn open(&self) -> io::Result<&Path> {
        sandbox::remove_tree(&self.own)?;
        fs::create_dir(&self.own)?;
        if sandbox::free_bytes(&self.own)? / 4 < self.bytes {
            return Err(io::ErrorKind::StorageFull.into());
        }
        fs::write(self.own.join(NOTES), serde_json::to_vec(&self.notes)?)?;
        Ok(&self.own)
    }

    /// Puts the copy in the store, if the work has given it up whole. Those that it pushes out take its place here.
    pub fn put_back(self, run: &Run<'_>) -> io::Result<()> {
        self.own.join(MANIFEST).metadata()?;
        fs::create_dir_all(&self.store)?;
        fs::rename(&self.own, self.store.join(format!("{}-{}", self.project, run.spec.id)))?;
        fs::create_dir(&self.own)?;
        let (mut in_all, mut of_the_project) = (0, 0);
        for (name, ended) in self.waiting() {
            let is_of_the_project = name.starts_with(&self.project);
            let is_stale = !name.starts_with(&self.boot) || ended.elapsed().is_ok_and(|age| age > MAX_AGE);
            if is_stale || in_all == MAX_IN_ALL || (is_of_the_project && of_the_project == MAX_PER_PROJECT) {
                _ = fs::rename(self.store.join(&name), self.own.join(name));
            } else {
                in_all += 1;
                of_the_project += usize::from(is_of_the_project);
            }
        }
        Ok(())
    }
}
