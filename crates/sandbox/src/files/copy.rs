//! Makes a host's private copy of a folder.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, AtFlags, FileType, Gid, Mode, OFlags, SeekFrom, Timespec, Timestamps, Uid};
use sha2::{Digest, Sha256};

use super::manifest::{Known, MAX_HASHED, Manifest};
use super::walk::{Entry, Visit, walk};
use super::{MAX_PATH, open_beneath};

/// What a copy does with a path. Each `&str` is the reason.
pub enum Treatment {
    Copy,
    Withhold(&'static str),
    /// A file gets this content in place of its own.
    Replace(Vec<u8>, &'static str),
}

/// A path that the copy does not have as it was, and why.
#[derive(Debug)]
pub struct Left {
    pub path: PathBuf,
    pub why: &'static str,
}

/// Copies `from` to the new folder `to`, whose files `owner` then owns. Stops past `room` bytes.
///
/// `treat` is asked about each path, with whether it is a folder.
/// Sockets, pipes and devices are always left out.
pub fn copy_tree(
    from: Option<&Path>,
    to: &Path,
    owner: Option<u32>,
    room: u64,
    treat: impl Fn(&Path, bool) -> io::Result<Treatment>,
) -> io::Result<(Manifest, Vec<Left>)> {
    fs::create_dir(to)?;
    std::os::unix::fs::chown(to, owner, owner)?;
    let mut copier = Copier { to: File::open(to)?, owner, room, reflink: true, buffer: Vec::new() };
    let mut manifest = Manifest::default();
    let mut left = Vec::new();
    let Some(from) = from else { return Ok((manifest, left)) };
    copier.buffer.resize(256 << 10, 0);
    walk(from, |visit| {
        let Visit::Entry(entry) = visit else { return Ok(true) };
        let treatment = match entry.kind() {
            _ if entry.path.as_os_str().len() > MAX_PATH => Treatment::Withhold("its path is too long"),
            FileType::Symlink => Treatment::Copy,
            FileType::Directory | FileType::RegularFile if !is_readable(&entry) => {
                Treatment::Withhold("this user cannot read it")
            }
            kind @ (FileType::Directory | FileType::RegularFile) => {
                treat(&from.join(entry.path), kind == FileType::Directory)?
            }
            _ => Treatment::Withhold("it is a socket, a pipe or a device"),
        };
        if let Treatment::Withhold(why) | Treatment::Replace(_, why) = treatment {
            left.push(Left { path: entry.path.to_owned(), why });
        }
        let content = match &treatment {
            Treatment::Withhold(_) => return Ok(false),
            Treatment::Replace(bytes, _) => Some(bytes.as_slice()),
            Treatment::Copy => None,
        };
        manifest.files.extend(copier.copy(&entry, content)?.map(|known| (entry.path.to_owned(), known)));
        Ok(true)
    })?;
    Ok((manifest, left))
}

/// Asks about `top` and each folder and file under it that this user can read. False keeps it out of a folder.
pub fn survey(top: &Path, mut ask: impl FnMut(&Path, bool) -> bool) -> io::Result<()> {
    if !ask(top, top.is_dir()) || !top.is_dir() {
        return Ok(());
    }
    walk(top, |visit| {
        let Visit::Entry(entry) = visit else { return Ok(true) };
        let is_plain = matches!(entry.kind(), FileType::Directory | FileType::RegularFile);
        Ok(is_plain && is_readable(&entry) && ask(&top.join(entry.path), entry.kind() == FileType::Directory))
    })
}

fn is_readable(entry: &Entry<'_>) -> bool {
    let (open_to_all, needed) = match entry.kind() {
        FileType::Directory => (0o555, Access::READ_OK | Access::EXEC_OK),
        _ => (0o444, Access::READ_OK),
    };
    entry.stat.st_mode & open_to_all == open_to_all
        || rustix::fs::accessat(entry.parent, entry.name, needed, AtFlags::empty()).is_ok()
}

struct Copier {
    to: File,
    owner: Option<u32>,
    room: u64,
    /// Until the file system refuses one.
    reflink: bool,
    buffer: Vec<u8>,
}

impl Copier {
    /// The manifest holds files and links, as git does, and no folders.
    fn copy(&mut self, entry: &Entry<'_>, content: Option<&[u8]>) -> io::Result<Option<Known>> {
        self.room = (self.room.checked_sub(entry.stat.st_blocks as u64 * 512)).ok_or_else(|| {
            io::Error::new(io::ErrorKind::QuotaExceeded, "the copy would pass the disk limit")
        })?;
        let mode = Mode::from_raw_mode(entry.stat.st_mode & 0o777);
        let hash = match entry.kind() {
            FileType::Directory => {
                rustix::fs::mkdirat(&self.to, entry.path, mode | Mode::RWXU).map(|()| None)?
            }
            FileType::Symlink => {
                let target = rustix::fs::readlinkat(entry.parent, entry.name, Vec::new())?;
                rustix::fs::symlinkat(std::ffi::OsStr::from_bytes(target.as_bytes()), &self.to, entry.path)?;
                Some(Sha256::digest(target.as_bytes()).into())
            }
            _ => self.file(entry, mode | Mode::RUSR, content)?,
        };
        if let Some(id) = self.owner {
            let (uid, gid) = (Some(Uid::from_raw(id)), Some(Gid::from_raw(id)));
            rustix::fs::chownat(&self.to, entry.path, uid, gid, AtFlags::SYMLINK_NOFOLLOW)?;
        }
        if entry.kind() == FileType::Directory {
            return Ok(None);
        }
        Ok(Some(Known::new(&rustix::fs::statat(&self.to, entry.path, AtFlags::SYMLINK_NOFOLLOW)?, hash)))
    }

    fn file(
        &mut self,
        entry: &Entry<'_>,
        mode: Mode,
        content: Option<&[u8]>,
    ) -> io::Result<Option<[u8; 32]>> {
        let source = open_beneath(entry.parent, Path::new(entry.name))?;
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let copy = File::from(rustix::fs::openat(&self.to, entry.path, flags, mode)?);
        if let Some(content) = content {
            return (&copy).write_all(content).map(|()| Some(Sha256::digest(content).into()));
        }
        self.reflink = self.reflink && rustix::fs::ioctl_ficlone(&copy, &source).is_ok();
        let size = entry.stat.st_size as u64;
        let hash = if size > MAX_HASHED {
            (!self.reflink).then(|| copy_sparsely(&source, &copy, size)).transpose()?;
            None
        } else if self.reflink {
            Some(self.pass(&copy, None)?)
        } else {
            Some(self.pass(&source, Some(&copy))?)
        };
        // Build tools compare these. The mode is set again, since the umask had its say.
        let modified = Timespec { tv_sec: entry.stat.st_mtime, tv_nsec: entry.stat.st_mtime_nsec as _ };
        rustix::fs::futimens(&copy, &Timestamps { last_access: modified, last_modification: modified })?;
        rustix::fs::fchmod(&copy, mode)?;
        Ok(hash)
    }

    /// Hashes `from`, and on the way writes it to `to`.
    fn pass(&mut self, from: &File, to: Option<&File>) -> io::Result<[u8; 32]> {
        let mut hash = Sha256::new();
        let mut offset = 0;
        while let Some(chunk @ [_, ..]) =
            from.read_at(&mut self.buffer, offset).map(|n| self.buffer.get(..n))?
        {
            hash.update(chunk);
            to.map_or(Ok(()), |mut to| to.write_all(chunk))?;
            offset += chunk.len() as u64;
        }
        Ok(hash.finalize().into())
    }
}

/// Holes stay holes, so a huge sparse file costs what its data does.
fn copy_sparsely(from: &File, mut to: &File, size: u64) -> io::Result<()> {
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
