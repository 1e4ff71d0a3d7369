//! Copies one file, link or folder into a host's own tree.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rustix::fs::{AtFlags, FileType, Gid, Mode, OFlags, SeekFrom, Stat, Timespec, Timestamps, Uid};
use rustix::io::Errno;
use sha2::{Digest, Sha256};

use super::facts::{Known, MAX_HASHED};
use super::found::Found;
use super::open::{open_folder, way_from_the_top};

/// Holes cost their maker nothing. Past this many bytes of them, a sparse file is neither filled nor hashed.
const MAX_HOLES: u64 = 256 << 20;

pub(super) struct Copier {
    to: File,
    owner: Option<u32>,
    room: AtomicU64,
    holes: AtomicU64,
    /// This is true until the file system refuses a reflink.
    reflink: AtomicBool,
}

impl Copier {
    pub fn into(to: &Path, owner: Option<u32>, room: u64) -> io::Result<Self> {
        Ok(Self { to: File::open(to)?, owner, room: room.into(), holes: 0.into(), reflink: true.into() })
    }

    /// A used tree may have the folder already.
    pub fn folder(&self, path: &Path, like: &Stat) -> io::Result<()> {
        self.charge(like.st_blocks as u64)?;
        match rustix::fs::mkdirat(&self.to, path, folder_mode(like)) {
            Err(Errno::EXIST) => return Ok(()),
            made => made?,
        }
        // The umask has had its say.
        rustix::fs::chmodat(&self.to, path, folder_mode(like), AtFlags::empty())?;
        self.give(path)
    }

    /// Opens the folder `path`, and makes what is missing of it like the same under `from`. `None` if
    /// a file or a link is in the way.
    pub fn way_to(&self, path: &Path, from: &Path) -> io::Result<Option<OwnedFd>> {
        let (mut folder, mut source) = (OwnedFd::from(self.to.try_clone()?), from.to_owned());
        for name in path {
            source.push(name);
            let mode = rustix::fs::lstat(&source).map_or(Mode::RWXU, |like| folder_mode(&like));
            let is_new = match rustix::fs::mkdirat(&folder, name, mode) {
                Err(Errno::EXIST) => false,
                made => made.map(|()| true)?,
            };
            let Some(inner) = open_folder(&folder, name)? else { return Ok(None) };
            folder = inner;
            if is_new {
                std::os::unix::fs::fchown(&folder, self.owner, self.owner)?;
            }
        }
        Ok(Some(folder))
    }

    /// A file gets `content`, if there is any, in place of its own.
    pub fn copy(&self, found: &Found<'_>, path: &Path, content: Option<&[u8]>) -> io::Result<Known> {
        self.charge(found.stat.st_blocks as u64)?;
        if found.kind() == FileType::Symlink {
            let target = found.target()?;
            rustix::fs::symlinkat(OsStr::from_bytes(&target), &self.to, path)?;
            self.give(path)?;
            self.set_times(path, found.stat)?;
            let stat = rustix::fs::statat(&self.to, path, AtFlags::SYMLINK_NOFOLLOW)?;
            return Ok(Known::new(&stat, Some(Sha256::digest(target).into())));
        }
        let (flags, mode) = (OFlags::RDWR | OFlags::CREATE | OFlags::EXCL, mode_of(found.stat) | Mode::RUSR);
        let copy = File::from(rustix::fs::openat(&self.to, path, flags | OFlags::CLOEXEC, mode)?);
        // What was searched is what is written, so only a large file is worth a reflink.
        let is_hollow = content.is_none() && self.has_too_many_holes(found)?;
        let hash = match content.or_else(|| (!is_hollow).then(|| found.bytes())?) {
            Some(bytes) => (&copy).write_all(bytes).map(|()| Some(Sha256::digest(bytes).into()))?,
            None => self.large(&found.open()?, &copy, found.size(), is_hollow)?,
        };
        if content.is_none() {
            rustix::fs::futimens(&copy, &times_of(found.stat))?;
        }
        if self.owner.is_some() {
            std::os::unix::fs::fchown(&copy, self.owner, self.owner)?;
        }
        let mut stat = rustix::fs::fstat(&copy)?;
        if mode_of(&stat) != mode {
            // The umask had its say.
            rustix::fs::fchmod(&copy, mode)?;
            stat = rustix::fs::fstat(&copy)?;
        }
        Ok(Known::new(&stat, hash))
    }

    pub fn set_times(&self, path: &Path, like: &Stat) -> io::Result<()> {
        Ok(rustix::fs::utimensat(
            &self.to,
            way_from_the_top(path),
            &times_of(like),
            AtFlags::SYMLINK_NOFOLLOW,
        )?)
    }

    /// Whether the tree has something at `path` whose time is not that of `like`.
    pub fn has_another_time(&self, path: &Path, like: &Stat) -> bool {
        let own = rustix::fs::statat(&self.to, way_from_the_top(path), AtFlags::SYMLINK_NOFOLLOW);
        own.is_ok_and(|own| (own.st_mtime, own.st_mtime_nsec) != (like.st_mtime, like.st_mtime_nsec))
    }

    /// Removes what a copy that failed has left at `path`.
    pub fn remove(&self, path: &Path) -> io::Result<()> {
        match rustix::fs::unlinkat(&self.to, path, AtFlags::empty()) {
            Err(Errno::NOENT) => Ok(()),
            removed => Ok(removed?),
        }
    }

    fn has_too_many_holes(&self, found: &Found<'_>) -> io::Result<bool> {
        let missing = found.size().saturating_sub(found.stat.st_blocks as u64 * 512);
        // A file system that compresses also gives a file fewer blocks than its size.
        Ok(missing > 0
            && found.size() <= MAX_HASHED
            && rustix::fs::seek(found.open()?, SeekFrom::Hole(0)).is_ok_and(|hole| hole < found.size())
            && self.holes.fetch_add(missing, Relaxed) + missing > MAX_HOLES)
    }

    fn large(&self, source: &File, copy: &File, size: u64, is_hollow: bool) -> io::Result<Option<[u8; 32]>> {
        let is_cloned = self.reflink.load(Relaxed) && rustix::fs::ioctl_ficlone(copy, source).is_ok();
        self.reflink.store(is_cloned, Relaxed);
        // What a log has gained since the walk came to it may not have been searched for secrets.
        if is_cloned && copy.metadata()?.len() > size {
            copy.set_len(size)?;
        }
        match (is_hollow || size > MAX_HASHED, is_cloned) {
            (true, true) => Ok(None),
            (true, false) => copy_sparsely(source, copy, size).map(|()| None),
            (false, true) => pass(copy, io::sink()).map(Some),
            (false, false) => pass(source.take(size), copy).map(Some),
        }
    }

    /// Counts so many blocks of 512 bytes against the room.
    pub fn charge(&self, blocks: u64) -> io::Result<()> {
        match self.room.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(blocks * 512)) {
            Ok(_) => Ok(()),
            Err(_) => Err(io::Error::new(io::ErrorKind::QuotaExceeded, "the copy would pass the disk limit")),
        }
    }

    fn give(&self, path: &Path) -> io::Result<()> {
        let Some(id) = self.owner else { return Ok(()) };
        let (uid, gid) = (Some(Uid::from_raw(id)), Some(Gid::from_raw(id)));
        Ok(rustix::fs::chownat(&self.to, path, uid, gid, AtFlags::SYMLINK_NOFOLLOW)?)
    }
}

/// Build tools compare these, for folders and links too.
fn times_of(like: &Stat) -> Timestamps {
    let at = Timespec { tv_sec: like.st_mtime, tv_nsec: like.st_mtime_nsec as _ };
    Timestamps { last_access: at, last_modification: at }
}

fn mode_of(stat: &Stat) -> Mode {
    Mode::from_raw_mode(stat.st_mode & 0o777)
}

pub(super) fn folder_mode(like: &Stat) -> Mode {
    mode_of(like) | Mode::RWXU
}

/// Hashes `from`, and on the way writes it to `to`.
pub(super) fn pass(mut from: impl Read, mut to: impl Write) -> io::Result<[u8; 32]> {
    let (mut hash, mut buffer) = (Sha256::new(), [0; 64 << 10]);
    while let Some(chunk @ [_, ..]) = from.read(&mut buffer).map(|length| buffer.get(..length))? {
        hash.update(chunk);
        to.write_all(chunk)?;
    }
    Ok(hash.finalize().into())
}

/// Copies the first `size` bytes of a file. Holes stay holes, so a huge sparse file costs what its data does.
pub fn copy_sparsely(from: &File, mut to: &File, size: u64) -> io::Result<()> {
    let mut offset = 0;
    loop {
        let start = match rustix::fs::seek(from, SeekFrom::Data(offset)) {
            Err(rustix::io::Errno::NXIO) => return to.set_len(size),
            start => start?,
        };
        offset = rustix::fs::seek(from, SeekFrom::Hole(start))?;
        rustix::fs::seek(from, SeekFrom::Start(start))?;
        to.seek(io::SeekFrom::Start(start))?;
        io::copy(&mut from.take(offset - start), &mut to)?;
    }
}
