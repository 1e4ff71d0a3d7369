//! The folder that edits are written into. No link in it is ever followed.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use evidence::Change;

use crate::changes::version::{self, Location};
use crate::changes::{Edit, Edits, Kind, Source, Version};

const STAGING: &str = ".proofrange-apply-";

pub(crate) struct Folder {
    pub path: PathBuf,
    _locks: Vec<File>,
}

/// A file or link that the folder has.
pub(crate) struct Present {
    pub version: Version,
    stamp: Stamp,
}

/// The inode, size and change time, of which any write alters one.
type Stamp = (u64, u64, i64, i64);

fn stamp(found: &Metadata) -> Stamp {
    (found.ino(), found.len(), found.ctime(), found.ctime_nsec())
}

impl Present {
    /// Whether nothing has written to it since it was found.
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between architectures")]
    pub fn is_still(&self, now: &rustix::fs::Stat) -> bool {
        self.stamp == (now.st_ino, now.st_size as u64, now.st_ctime, now.st_ctime_nsec as i64)
    }
}

/// A path that is to be written or removed.
pub(crate) struct Write<'a> {
    pub edit: &'a Edit,
    pub present: Option<Present>,
    pub new: Option<New>,
    /// For a removal, the path that the file's content moves to. It is removed only once that is written.
    pub moved_to: Option<&'a Path>,
}

/// What a write is to leave at its path.
pub(crate) struct New {
    pub kind: Kind,
    pub mode: u32,
    pub content: Side,
}

/// Where a write's content comes from.
pub(crate) enum Side {
    /// The folder's own content stays, and only the mode changes.
    Ours,
    Theirs(Version),
    Merged(Vec<u8>),
}

impl New {
    pub fn like(version: &Version) -> Self {
        Self { kind: version.kind, mode: version.mode, content: Side::Theirs(version.clone()) }
    }
}

impl<'a> Write<'a> {
    pub fn new(edit: &'a Edit, present: Option<Present>, new: Option<New>) -> Self {
        Self { edit, present, new, moved_to: None }
    }

    pub fn change(&self) -> Change {
        version::change(self.present.is_some(), self.new.is_some())
    }
}

/// The new files, written in full beside their places, so that a full disk changes nothing.
pub(crate) struct Staged<'a> {
    staging: tempfile::TempDir,
    pub writes: Vec<Write<'a>>,
}

impl Staged<'_> {
    /// Where the write with this index waits: a folder, and the name in it.
    pub fn place(&self, index: usize) -> (&Path, PathBuf) {
        (self.staging.path(), index.to_string().into())
    }
}

/// How a file that the folder does not have yet gets its mode.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Modes {
    Exact,
    /// A mode that the agent did not choose follows the user's umask, as a checkout's would.
    UsualByUmask,
}

impl Folder {
    /// A folder that no other process writes in.
    pub fn private(path: &Path) -> Self {
        Self { path: path.to_owned(), _locks: Vec::new() }
    }

    /// Waits until no other `apply` writes in this folder, in one above it, or in one under it.
    pub fn lock(path: &Path) -> io::Result<Self> {
        let mut locks = Vec::new();
        let above: Vec<&Path> = path.ancestors().skip(1).collect();
        // One that this user cannot open is not one that they can apply to.
        for folder in above.into_iter().rev().filter_map(|folder| File::open(folder).ok()) {
            folder.lock_shared()?;
            locks.push(folder);
        }
        let own = File::open(path)?;
        own.lock()?;
        locks.push(own);
        // No other `apply` is at work here, so such a folder was left by one that was killed.
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            if entry.file_name().as_encoded_bytes().starts_with(STAGING.as_bytes())
                && entry.file_type()?.is_dir()
            {
                sandbox::remove_tree(&entry.path())?;
            }
        }
        Ok(Self { path: path.to_owned(), _locks: locks })
    }

    /// What is at `path`. `None` also if a file or a link stands above it.
    fn metadata(&self, path: &Path) -> io::Result<Option<Metadata>> {
        if self.is_blocked(path)? {
            return Ok(None);
        }
        match self.path.join(path).symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    /// Whether a file or a link stands where `path` needs a folder.
    pub fn is_blocked(&self, path: &Path) -> io::Result<bool> {
        let mut here = self.path.clone();
        for part in path.parent().unwrap_or(path) {
            here.push(part);
            match here.symlink_metadata() {
                Ok(found) if found.is_dir() => {}
                Ok(_) => return Ok(true),
                Err(error) if error.kind() == io::ErrorKind::NotFound => break,
                Err(error) => return Err(error),
            }
        }
        Ok(false)
    }

    /// The file or link that is at `path`. As in git, a folder counts as nothing.
    pub fn find(&self, path: &Path) -> io::Result<Option<Present>> {
        let Some(found) = self.metadata(path)?.filter(|found| !found.is_dir()) else { return Ok(None) };
        let kind = match found.file_type() {
            kind if kind.is_file() => Kind::File,
            kind if kind.is_symlink() => Kind::Link,
            _ => Kind::Special,
        };
        let digest = Some(self.open(path, kind)?.digest()?);
        let version =
            Version { kind, mode: found.mode() & 0o777, size: found.len(), digest, place: Location::Nowhere };
        Ok(Some(Present { version, stamp: stamp(&found) }))
    }

    pub fn open(&self, path: &Path, kind: Kind) -> io::Result<Source> {
        Source::at(&self.path, path, kind)
    }

    /// The content that a write is to leave at `path`.
    pub fn content(&self, edits: &Edits, path: &Path, new: &New) -> io::Result<Source> {
        match &new.content {
            Side::Ours => self.open(path, new.kind),
            Side::Theirs(version) => edits.open(path, version),
            Side::Merged(bytes) => Ok(Source::Bytes(bytes.clone())),
        }
    }

    /// Writes each new file in full under a temporary name. Nothing in the folder is replaced yet.
    pub fn stage<'a>(
        &self,
        edits: &Edits,
        mut writes: Vec<Write<'a>>,
        modes: Modes,
    ) -> io::Result<Staged<'a>> {
        // Removals go first, so that a file and a folder can trade places. A moved file's goes last.
        writes.sort_by_key(|write| (write.moved_to.is_some(), write.new.is_some()));
        let staging = tempfile::Builder::new().prefix(STAGING).tempdir_in(&self.path)?;
        for (index, Write { edit, present, new, .. }) in writes.iter().enumerate() {
            let Some(new) = new else { continue };
            let is_usual =
                modes == Modes::UsualByUmask && present.is_none() && matches!(new.mode, 0o644 | 0o755);
            let mode = if is_usual { new.mode | 0o022 } else { new.mode };
            let to = staging.path().join(index.to_string());
            self.content(edits, &edit.path, new)
                .and_then(|source| source.write(&to, new.kind, mode, !is_usual))
                .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", edit.path.display())))?;
        }
        Ok(Staged { staging, writes })
    }

    /// Puts each staged write in its place. One that fails does not hold back the others.
    pub fn commit<'a>(&self, staged: Staged<'a>) -> Vec<(Write<'a>, io::Result<()>)> {
        let Staged { staging, writes } = staged;
        let (mut results, mut written) = (Vec::new(), HashSet::new());
        for (index, write) in writes.into_iter().enumerate() {
            let result = match write.moved_to {
                Some(path) if !written.contains(path) => {
                    let why =
                        format!("what it holds was to move to {}, which was not written", path.display());
                    Err(io::Error::new(io::ErrorKind::AlreadyExists, why))
                }
                _ => self.put(&write, &staging.path().join(index.to_string())),
            };
            if result.is_ok() {
                written.insert(write.edit.path.as_path());
            }
            results.push((write, result));
        }
        results
    }

    fn put(&self, write: &Write<'_>, staged: &Path) -> io::Result<()> {
        let (path, place) = (&write.edit.path, self.path.join(&write.edit.path));
        let in_the_way = |why: &str| Err(io::Error::new(io::ErrorKind::AlreadyExists, why));
        if self.is_blocked(path)? {
            return in_the_way("a file or a link stands where it needs a folder");
        }
        let mut now = self.metadata(path)?;
        if now.as_ref().is_some_and(Metadata::is_dir) {
            // An empty folder gives way, as it does in git.
            if fs::remove_dir(&place).is_err() {
                return in_the_way("the agent added it, and you have a folder there");
            }
            now = None;
        }
        if now.as_ref().map(stamp) != write.present.as_ref().map(|present| present.stamp) {
            return in_the_way("it changed while `apply` was running");
        }
        if write.new.is_some() {
            place.parent().map_or(Ok(()), fs::create_dir_all)?;
            return fs::rename(staged, place);
        }
        fs::remove_file(place)?;
        for emptied in path.ancestors().skip(1).filter(|folder| folder.file_name().is_some()) {
            if fs::remove_dir(self.path.join(emptied)).is_err() {
                break;
            }
        }
        Ok(())
    }
}
