//! What is known of one file or link.

use std::io;
use std::path::Path;

use rustix::fs::{FileType, Stat};
use serde::{Deserialize, Serialize};

/// A larger file is known by its size and times alone. Its apparent size costs its maker nothing.
pub(super) const MAX_HASHED: u64 = 64 << 20;

/// Seconds and nanoseconds, as a file has its times.
pub type Time = (i64, i64);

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
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Facts {
    pub kind: FileKind,
    /// The nine permission bits.
    pub mode: u32,
    pub size: u64,
    /// The SHA-256 of its content or its target, if that has been read.
    #[serde(with = "serde_bytes")]
    pub hash: Option<[u8; 32]>,
    pub modified: Time,
}

impl Facts {
    /// Whether it is a plain file, executable or not.
    pub fn is_file(&self) -> bool {
        matches!(self.kind, FileKind::File | FileKind::Executable)
    }
}

/// An inode's number and its change time, which no process can set.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stamp(u64, i64, u64);

impl Stamp {
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between architectures")]
    pub fn of(stat: &Stat) -> Self {
        Self(stat.st_ino, stat.st_ctime, stat.st_ctime_nsec as u64)
    }

    /// If it is, any change since `time` has given the file another stamp, however coarse the clock.
    pub fn is_before(self, time: Time) -> bool {
        (self.1, self.2 as i64) < time
    }
}

/// Whether each write in this folder moves a change time. In memory, one through a mapping does not.
pub fn keeps_change_times(folder: &Path) -> io::Result<bool> {
    const IN_MEMORY: [u32; 2] = [libc::TMPFS_MAGIC as u32, RAMFS_MAGIC];
    const RAMFS_MAGIC: u32 = 0x8584_58f6;
    Ok(!IN_MEMORY.contains(&(rustix::fs::statfs(folder)?.f_type as u32)))
}

/// The file that a copy was made from.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Source {
    pub stamp: Stamp,
    /// How often the tree had been used by then.
    pub round: u32,
}

/// A file as it was when the host started.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Known {
    pub facts: Facts,
    pub stamp: Stamp,
    /// It is the operator's own file, under an overlay. It is hashed only if the host changes it.
    pub is_below: bool,
    /// `None` unless it is an exact copy, of a file whose stamp will show a change.
    pub source: Option<Source>,
}

impl Known {
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between architectures")]
    pub fn new(stat: &Stat, hash: Option<[u8; 32]>) -> Self {
        let (mode, modified) = (stat.st_mode & 0o777, (stat.st_mtime, stat.st_mtime_nsec as i64));
        let facts = Facts { kind: FileKind::of(stat), mode, size: stat.st_size as u64, hash, modified };
        Self { facts, stamp: Stamp::of(stat), is_below: false, source: None }
    }

    /// Whether nothing has been done to the file, since `began` and up to `now`.
    pub fn is_untouched(&self, now: &Stat, began: Time) -> bool {
        self.stamp == Stamp::of(now) && self.stamp.is_before(began)
    }

    pub fn below(stat: &Stat) -> Self {
        Self { is_below: true, ..Self::new(stat, None) }
    }
}
