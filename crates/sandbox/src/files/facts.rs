//! What is known of one file or link.

use rustix::fs::{FileType, Stat};
use serde::{Deserialize, Serialize};

/// A larger file is known by its size and times alone. Its apparent size costs its maker nothing.
pub(super) const MAX_HASHED: u64 = 64 << 20;

/// The kinds of file that a manifest tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileKind {
    File,
    Executable,
    Link,
    /// A socket or a pipe.
    Special,
}

impl FileKind {
    fn of(stat: &Stat) -> Self {
        match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile if stat.st_mode & 0o100 != 0 => Self::Executable,
            FileType::RegularFile => Self::File,
            FileType::Symlink => Self::Link,
            _ => Self::Special,
        }
    }

    /// The word for it in a bundle.
    pub fn name(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Executable => "executable",
            Self::Link => "link",
            Self::Special => "special",
        }
    }
}

/// What is known of a file or a link.
#[derive(Clone, Copy)]
pub struct Facts {
    pub kind: FileKind,
    /// The nine permission bits.
    pub mode: u32,
    pub size: u64,
    /// The SHA-256 of its content or its target, if that has been read.
    pub hash: Option<[u8; 32]>,
    /// Seconds and nanoseconds.
    pub modified: (i64, i64),
}

impl Facts {
    /// Whether it is a plain file, executable or not.
    pub fn is_file(&self) -> bool {
        matches!(self.kind, FileKind::File | FileKind::Executable)
    }
}

/// A file as it was when the host started.
pub(super) struct Known {
    pub facts: Facts,
    /// The inode and its change time, which no process can set.
    pub stamp: (u64, i64, u64),
    /// It is the operator's own file, under an overlay. It is hashed only if the host changes it.
    pub is_below: bool,
}

impl Known {
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between architectures")]
    pub fn new(stat: &Stat, hash: Option<[u8; 32]>) -> Self {
        let (mode, modified) = (stat.st_mode & 0o777, (stat.st_mtime, stat.st_mtime_nsec as i64));
        let facts = Facts { kind: FileKind::of(stat), mode, size: stat.st_size as u64, hash, modified };
        Self { facts, stamp: (stat.st_ino, stat.st_ctime, stat.st_ctime_nsec as u64), is_below: false }
    }

    pub fn below(stat: &Stat) -> Self {
        Self { is_below: true, ..Self::new(stat, None) }
    }
}
