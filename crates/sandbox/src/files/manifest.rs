//! What a workspace held at the start, and what has changed since.

use std::collections::{BTreeMap, HashSet};
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest, Sha256};

use super::RawPath;
use super::copier::pass;
use super::facts::{Facts, FileKind, Known, MAX_HASHED};
use super::lower::{Lower, OPAQUE};
use super::open::{MAX_PATH, open_beneath, open_folder};
use super::walk::{Entry, Visit, walk};

/// A file changed this soon after its copy may carry the same time, on a coarse clock.
const COARSEST_CLOCK_SECONDS: i64 = 2;

/// Each file and link that a host's tree held when the host started.
#[derive(Default)]
pub struct Manifest {
    pub(super) files: BTreeMap<PathBuf, Known>,
    pub(super) lower: Option<Lower>,
}

/// A file as a stored manifest has it. It is a list and has no names, since there may be millions.
#[derive(Serialize, Deserialize)]
struct Row(RawPath, FileKind, u32, u64, Option<Hex>, (i64, i64), (u64, i64, u64), bool);

#[derive(Serialize, Deserialize)]
struct Hex(#[serde(with = "hex")] [u8; 32]);

#[derive(Serialize, Deserialize)]
struct Stored {
    files: Vec<Row>,
    lower: Option<(RawPath, Option<u32>, Vec<RawPath>)>,
}

impl Serialize for Manifest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let row = |(path, known): (&PathBuf, &Known)| {
            let Facts { kind, mode, size, hash, modified } = known.facts;
            Row(RawPath(path.clone()), kind, mode, size, hash.map(Hex), modified, known.stamp, known.is_below)
        };
        let files = self.files.iter().map(row).collect();
        Stored { files, lower: self.lower.as_ref().map(Lower::parts) }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Manifest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Stored { files, lower } = Stored::deserialize(deserializer)?;
        let known = |Row(path, kind, mode, size, hash, modified, stamp, is_below)| {
            let facts = Facts { kind, mode, size, hash: hash.map(|hash| hash.0), modified };
            (path.0, Known { facts, stamp, is_below })
        };
        let lower = lower.map(|(folder, owner, covered)| {
            Lower::new(&folder.0, owner, covered.into_iter().map(|path| path.0))
        });
        Ok(Self { files: files.into_iter().map(known).collect(), lower })
    }
}

/// A path that differs from the manifest.
pub struct Changed {
    pub path: PathBuf,
    /// `None` if it was added.
    pub before: Option<Facts>,
    /// `None` if it was removed.
    pub after: Option<Facts>,
}

impl Manifest {
    /// Every file and link, in the order of their paths.
    pub fn files(&self) -> impl Iterator<Item = (&Path, Facts)> {
        self.files.iter().map(|(path, known)| (path.as_path(), known.facts))
    }

    /// What the path held at the start.
    pub fn facts(&self, path: &Path) -> Option<Facts> {
        self.files.get(path).map(|known| known.facts)
    }

    /// Whether the tree is only the upper layer of an overlay.
    pub fn is_overlay(&self) -> bool {
        self.lower.is_some()
    }

    /// Removes a file from the tree under `root`, as part of the start.
    pub fn remove(&mut self, root: &Path, path: &Path) -> io::Result<()> {
        self.files.remove(path);
        if let Some(lower) = &self.lower {
            lower.covered().insert(path.to_owned());
        }
        match std::fs::remove_file(root.join(path)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    /// Takes in the manifest of a copy that has been made at `path` in this tree.
    pub fn graft(&mut self, path: &Path, other: Self) {
        self.files.extend(other.files.into_iter().map(|(inside, known)| (path.join(inside), known)));
    }

    /// Takes a file that the supervisor has just rewritten as part of the start, owned as it was `before`.
    pub fn accept(&mut self, root: &Path, path: &Path, before: &Metadata) -> io::Result<()> {
        let file = open_beneath(File::open(root)?, path)?;
        std::os::unix::fs::fchown(&file, Some(before.uid()), Some(before.gid()))?;
        let stat = rustix::fs::fstat(&file)?;
        let hash = (stat.st_size as u64 <= MAX_HASHED).then(|| pass(&file, io::sink())).transpose()?;
        self.files.insert(path.to_owned(), Known::new(&stat, hash));
        Ok(())
    }

    /// One hex digest of every path, kind and content. A file under an overlay counts by its size and time.
    pub fn digest(&self) -> String {
        let mut all = Sha256::new();
        for (path, known) in &self.files {
            all.update(path.as_os_str().as_encoded_bytes());
            all.update(format!("\0{} {}\0", known.facts.kind.name(), known.facts.size));
            all.update(known.facts.hash.unwrap_or_default());
            if known.is_below {
                all.update(known.stamp.1.to_le_bytes());
                all.update(known.stamp.2.to_le_bytes());
            }
        }
        hex::encode(all.finalize())
    }

    /// Each change under `root`, whose host is dead, and the number of paths that were too long to read.
    ///
    /// After a restart of the machine, a file that the host never touched may have lost the content that
    /// was copied into it. Its stamp still shows that it is no change.
    pub fn changes(&self, root: &Path, was_restarted: bool) -> io::Result<(Vec<Changed>, u64)> {
        self.uncover(root)?;
        let newest =
            self.files.values().filter(|known| !known.is_below).map(|known| known.stamp.1).max().unwrap_or(0);
        let is_settled =
            |old: &Known| old.facts.hash.is_none() || old.stamp.1 < newest - COARSEST_CLOCK_SECONDS;
        let (mut changes, mut seen, mut too_long) = (Vec::new(), HashSet::new(), 0);
        walk(root, |visit| {
            let Visit::Entry(entry) = visit else { return Ok(true) };
            let fits = entry.path.as_os_str().len() <= MAX_PATH;
            too_long += u64::from(!fits);
            // A device is an overlay's mark for a removed file.
            if !fits || matches!(entry.kind(), FileType::Directory | FileType::CharacterDevice) {
                return Ok(fits);
            }
            let Known { facts: mut after, stamp, .. } = Known::new(entry.stat, None);
            let Some((path, old)) = self.files.get_key_value(entry.path) else {
                changes.push(Changed { path: entry.path.to_owned(), before: None, after: Some(after) });
                return Ok(true);
            };
            seen.insert(path);
            let is_alike =
                (old.facts.kind, old.facts.mode, old.facts.size) == (after.kind, after.mode, after.size);
            if old.stamp == stamp && (was_restarted || (is_alike && is_settled(old))) {
                return Ok(true);
            }
            let before = self.facts_at_start(path, old);
            if is_alike && before.hash.is_some() {
                after.hash = hash(&entry)?;
            }
            if after.hash.is_none() || after.hash != before.hash {
                changes.push(Changed { path: path.clone(), before: Some(before), after: Some(after) });
            }
            Ok(true)
        })?;
        let still_shows = |path: &Path| self.lower.as_ref().is_some_and(|lower| lower.shows(path));
        for (path, old) in self.files.iter().filter(|(path, _)| !seen.contains(path) && !still_shows(path)) {
            changes.push(Changed {
                path: path.clone(),
                before: Some(self.facts_at_start(path, old)),
                after: None,
            });
        }
        Ok((changes, too_long))
    }

    /// Reads what a dead host's `upper` hides.
    fn uncover(&self, upper: &Path) -> io::Result<()> {
        let Some(lower) = &self.lower else { return Ok(()) };
        let mut covered = lower.covered();
        walk(upper, |visit| {
            let Visit::Entry(entry) = visit else { return Ok(true) };
            let covers = match open_folder(entry.parent, entry.name)? {
                Some(folder) => {
                    self.files.contains_key(entry.path)
                        || rustix::fs::fgetxattr(folder, OPAQUE, &mut [0; 8]).is_ok()
                }
                None => true,
            };
            covered.extend(covers.then(|| entry.path.to_owned()));
            Ok(entry.path.as_os_str().len() <= MAX_PATH)
        })
    }

    /// A file under an overlay is hashed now. It has no hash if the operator has changed it since.
    fn facts_at_start(&self, path: &Path, known: &Known) -> Facts {
        let of_lower = || {
            let lower = self.lower.as_ref().filter(|_| known.is_below && known.facts.size <= MAX_HASHED)?;
            let whole = lower.folder.join(path);
            let hash = match known.facts.kind {
                FileKind::Link => {
                    Sha256::digest(whole.read_link().ok()?.as_os_str().as_encoded_bytes()).into()
                }
                _ => pass(open_beneath(File::open(&lower.folder).ok()?, path).ok()?, io::sink()).ok()?,
            };
            (Known::below(&rustix::fs::lstat(whole).ok()?).stamp == known.stamp).then_some(hash)
        };
        Facts { hash: known.facts.hash.or_else(of_lower), ..known.facts }
    }
}

fn hash(entry: &Entry<'_>) -> io::Result<Option<[u8; 32]>> {
    Ok(match entry.kind() {
        FileType::Symlink => Some(
            Sha256::digest(rustix::fs::readlinkat(entry.parent, entry.name, Vec::new())?.as_bytes()).into(),
        ),
        FileType::RegularFile => Some(pass(open_beneath(entry.parent, Path::new(entry.name))?, io::sink())?),
        _ => None,
    })
}
