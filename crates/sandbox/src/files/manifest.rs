//! What a workspace held at the start.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io;
use std::ops::Bound;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::copier::pass;
use super::facts::{Facts, Known, MAX_HASHED, Time};
use super::folder::Files;
use super::lower::Lower;
use super::open::open_beneath;
use super::parallel;

/// Each file and link that a host's tree held when the host started. As in git, an empty folder does not count.
///
/// There may be millions, so they are grouped by folder, and no whole path is made until it is asked for.
#[derive(Default)]
pub struct Manifest {
    pub(super) folders: BTreeMap<PathBuf, Files>,
    pub(super) lower: Option<Lower>,
    /// When the host could first write, by the clock of the tree's file system.
    pub began: Time,
}

/// Fewer are hashed by one thread.
const FOLDERS_AT_ONCE: usize = 256;

fn split(path: &Path) -> (&Path, &OsStr) {
    (path.parent().unwrap_or(path), path.file_name().unwrap_or_default())
}

impl Manifest {
    /// Each folder, with the names of its files and links. The top is the empty path.
    pub fn folders(&self) -> impl Iterator<Item = (&Path, impl Iterator<Item = (&OsStr, &Facts)>)> {
        self.folders
            .iter()
            .map(|(folder, files)| (folder.as_path(), files.iter().map(|(name, known)| (name, &known.facts))))
    }

    /// The files and links that are picked by their names and facts.
    pub fn files_where(&self, is_wanted: impl Fn(&OsStr, &Facts) -> bool) -> Vec<PathBuf> {
        let all = self.folders().flat_map(|(folder, files)| files.map(move |file| (folder, file)));
        all.filter(|(_, (name, facts))| is_wanted(name, facts))
            .map(|(folder, (name, _))| folder.join(name))
            .collect()
    }

    /// The file at `path`, or all those under it.
    pub fn files_under(&self, path: &Path) -> Vec<PathBuf> {
        let from_there = self.folders.range::<Path, _>((Bound::Included(path), Bound::Unbounded));
        let under = from_there
            .take_while(|(folder, _)| folder.starts_with(path))
            .flat_map(|(folder, files)| files.iter().map(|(name, _)| folder.join(name)));
        self.known(path).map(|_| path.to_owned()).into_iter().chain(under).collect()
    }

    /// What the path held at the start.
    pub fn facts(&self, path: &Path) -> Option<Facts> {
        self.known(path).map(|known| known.facts)
    }

    /// How many files and links there are, and how many bytes they hold.
    pub fn size(&self) -> (usize, u64) {
        let sizes = self.folders.values().flat_map(Files::iter).map(|(_, known)| known.facts.size);
        sizes.fold((0, 0), |(count, bytes), size| (count + 1, size.saturating_add(bytes)))
    }

    pub(super) fn known(&self, path: &Path) -> Option<&Known> {
        let (folder, name) = split(path);
        self.folders.get(folder)?.get(name)
    }

    pub(super) fn insert(&mut self, path: &Path, known: Known) {
        let (folder, name) = split(path);
        self.folders.entry(folder.to_owned()).or_default().insert(name, known);
    }

    /// Whether the tree is only the upper layer of an overlay.
    pub fn is_overlay(&self) -> bool {
        self.lower.is_some()
    }

    /// Removes a file from the tree under `root`, as part of the start.
    pub fn remove(&mut self, root: &Path, path: &Path) -> io::Result<()> {
        let (folder, name) = split(path);
        if let Some(files) = self.folders.get_mut(folder) {
            files.remove(name);
        }
        if let Some(lower) = &self.lower {
            lower.covered().insert(path.to_owned());
        }
        match std::fs::remove_file(root.join(path)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    /// Takes in the manifest of a copy that has been made at `path` in this tree, from another folder.
    pub fn graft(&mut self, path: &Path, other: Self) {
        for (inside, mut files) in other.folders {
            files.retain(|_, known| {
                known.source = None;
                true
            });
            self.folders.insert(path.iter().chain(&inside).collect(), files);
        }
    }

    /// Takes a file that the supervisor has just rewritten as part of the start, owned as it was `before`.
    pub fn accept(&mut self, root: &Path, path: &Path, before: &Metadata) -> io::Result<()> {
        let file = open_beneath(File::open(root)?, path)?;
        std::os::unix::fs::fchown(&file, Some(before.uid()), Some(before.gid()))?;
        let stat = rustix::fs::fstat(&file)?;
        let hash = (stat.st_size as u64 <= MAX_HASHED).then(|| pass(&file, io::sink())).transpose()?;
        self.insert(path, Known::new(&stat, hash));
        Ok(())
    }

    /// One hex digest of every path, kind and content. A file that has no hash counts by its size and time.
    pub fn digest(&self) -> io::Result<String> {
        self.digests(|_, _| false).map(|[all, _]| all)
    }

    /// That digest, and one of all but what `is_apart` picks, by its name and that of the folder that holds it.
    pub fn digests(&self, is_apart: impl Fn(&OsStr, &OsStr) -> bool + Sync) -> io::Result<[String; 2]> {
        let of_a_folder = |(place, (folder, files)): (usize, (&PathBuf, &Files))| {
            let (all, above) = (digest_of(folder, files.iter()), folder.file_name().unwrap_or_default());
            let is_kept = |(name, _): &(&OsStr, _)| !is_apart(name, above);
            let mut steps = folder.iter().zip([OsStr::new("")].into_iter().chain(folder));
            let rest = match steps.any(|(own, above)| is_apart(own, above)) {
                true => None,
                false if files.iter().all(|file| is_kept(&file)) => all,
                false => digest_of(folder, files.iter().filter(is_kept)),
            };
            Ok((place, [all, rest]))
        };
        let mut each =
            parallel::map(self.folders.iter().enumerate().collect(), FOLDERS_AT_ONCE, of_a_folder)?;
        each.sort_unstable_by_key(|(place, _)| *place);
        let mut both = [Sha256::new(), Sha256::new()];
        for (_, digests) in each {
            both.iter_mut()
                .zip(digests)
                .for_each(|(whole, one)| one.iter().for_each(|one| whole.update(one)));
        }
        Ok(both.map(|whole| hex::encode(whole.finalize())))
    }
}

/// `None` for a folder with no files.
fn digest_of<'a>(folder: &Path, files: impl Iterator<Item = (&'a OsStr, &'a Known)>) -> Option<[u8; 32]> {
    let mut rows = Vec::with_capacity(4096);
    for (name, Known { facts, .. }) in files {
        rows.extend(name.as_encoded_bytes());
        rows.extend([0, facts.kind as u8, u8::from(facts.hash.is_some())]);
        let (seconds, nanoseconds) = facts.modified;
        match &facts.hash {
            Some(hash) => rows.extend(hash),
            None => {
                rows.extend([facts.size as i64, seconds, nanoseconds].map(i64::to_le_bytes).as_flattened())
            }
        }
    }
    let start = Sha256::new_with_prefix(folder.as_os_str().as_encoded_bytes()).chain_update([0]);
    (!rows.is_empty()).then(|| start.chain_update(rows).finalize().into())
}
