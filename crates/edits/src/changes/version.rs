//! One changed path, and the versions that it has had.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use evidence::{Change, Content, STREAM_CAP};
use rustix::fs::SeekFrom;
use rustix::io::Errno;
use sandbox::{Facts, FileKind};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const BLOCK: u64 = 64 << 10;

/// A path that a run changed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Edit {
    #[serde(with = "sandbox::raw_path")]
    pub path: PathBuf,
    /// What the user's folder had when the run began.
    pub before: Option<Version>,
    /// What the runs that this one goes on from made of that, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) carried: Vec<Step>,
    /// What the run left there, unless it removed the path.
    pub after: Option<Version>,
}

/// A path as an earlier run left it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Step {
    /// That run's identity.
    pub run: String,
    pub version: Option<Version>,
}

/// The kinds of thing that a path can be. A folder is none: as in git, it comes with its files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    File,
    Link,
    /// A socket or a pipe.
    Special,
}

/// What a path held at one time.
#[derive(Clone, Serialize, Deserialize)]
pub struct Version {
    pub kind: Kind,
    /// The nine permission bits.
    pub mode: u32,
    pub size: u64,
    /// What [`digest`] gives for its content, where that has been read.
    pub digest: Option<String>,
    pub(crate) place: Location,
}

/// Where a version's content is.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Location {
    Bundle(Content),
    /// At the edit's path, in the workspace as the run left it.
    Workspace,
    /// Among the originals, or else still in the folder that the workspace was copied from.
    Start,
    /// It was not kept.
    Nowhere,
}

impl Edit {
    /// Whether the path was added, modified or removed.
    pub fn change(&self) -> Change {
        change(self.before.is_some(), self.after.is_some())
    }

    /// Whether this run only took back what an earlier one had done.
    pub fn changes_nothing(&self) -> bool {
        is_identical(self.before.as_ref(), self.after.as_ref())
    }

    /// The latest of its earlier versions that a folder has had. `taken` has each run and path that it has had.
    pub(crate) fn last_taken(&self, taken: &HashSet<(String, PathBuf)>) -> Option<&Version> {
        let step = self.carried.iter().rfind(|step| taken.contains(&(step.run.clone(), self.path.clone())));
        step.map_or(&self.before, |step| &step.version).as_ref()
    }

    /// The versions from before the agent began.
    pub(crate) fn earlier_mut(&mut self) -> impl Iterator<Item = &mut Version> {
        self.before.iter_mut().chain(self.carried.iter_mut().filter_map(|step| step.version.as_mut()))
    }
}

impl Version {
    pub(crate) fn of(facts: &Facts, place: Location) -> Self {
        let kind = match facts.kind {
            FileKind::File | FileKind::Executable => Kind::File,
            FileKind::Link => Kind::Link,
            FileKind::Special => Kind::Special,
        };
        Self { kind, mode: facts.mode, size: facts.size, digest: facts.hash.map(hex::encode), place }
    }

    /// The `type` that an event gives it.
    pub fn type_name(&self) -> &'static str {
        match self.kind {
            Kind::File if self.mode & 0o100 != 0 => "executable",
            Kind::File => "file",
            Kind::Link => "link",
            Kind::Special => "special",
        }
    }

    pub(crate) fn is_kept(&self) -> bool {
        !matches!(self.place, Location::Nowhere)
    }

    /// Whether it is more than a bundle holds of one file.
    pub fn is_large(&self) -> bool {
        self.size > STREAM_CAP
    }
}

pub(crate) fn change(was_there: bool, is_there: bool) -> Change {
    match (was_there, is_there) {
        (_, false) => Change::Removed,
        (true, true) => Change::Modified,
        (false, true) => Change::Added,
    }
}

/// Whether both are absent, or are known to hold the same bytes.
pub(crate) fn has_same_content(one: Option<&Version>, other: Option<&Version>) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => {
            one.kind == other.kind && one.digest.is_some() && one.digest == other.digest
        }
        (one, other) => one.is_none() && other.is_none(),
    }
}

pub(crate) fn is_identical(one: Option<&Version>, other: Option<&Version>) -> bool {
    has_same_content(one, other) && one.map(|one| one.mode) == other.map(|other| other.mode)
}

/// As in git, content with a NUL byte near its start is not text.
pub(crate) fn is_text(bytes: &[u8]) -> bool {
    !bytes.get(..8000).unwrap_or(bytes).contains(&0)
}

/// The SHA-256 of a file that a bundle could hold. A larger one may be mostly holes, so its digest
/// covers its size and the blocks that are not all zeros, and costs only what its data does.
pub(crate) fn digest(file: &File) -> io::Result<String> {
    let size = file.metadata()?.len();
    let (mut hash, mut block, mut offset) = (Sha256::new(), Vec::new(), 0);
    let is_large = size > STREAM_CAP;
    if is_large {
        hash.update(size.to_le_bytes());
    }
    while offset < size {
        if is_large {
            offset = match rustix::fs::seek(file, SeekFrom::Data(offset)) {
                Err(Errno::NXIO) => break,
                data => data? / BLOCK * BLOCK,
            };
        }
        block.resize(size.saturating_sub(offset).min(BLOCK) as usize, 0);
        file.read_exact_at(&mut block, offset)?;
        if !is_large {
            hash.update(&block);
        } else if block.iter().any(|byte| *byte != 0) {
            hash.update(offset.to_le_bytes());
            hash.update(&block);
        }
        offset += BLOCK;
    }
    Ok(hex::encode(hash.finalize()))
}
