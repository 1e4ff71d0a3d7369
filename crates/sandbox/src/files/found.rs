//! A path that a walk has come to, whose content is read once however many ask for it.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::BorrowedFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::{Access, AtFlags, CWD, FileType, SeekFrom, Stat};
use rustix::io::Errno;

use super::open_beneath;
use super::walk::{Entry, Visit, walk};

/// A larger file is never held in memory whole.
const MAX_HELD: u64 = 1 << 20;

/// A file, a link or a folder that a walk has come to.
pub struct Found<'a> {
    /// Its path, starting with the top of the walk.
    pub path: &'a Path,
    pub stat: &'a Stat,
    /// A folder, and the way from it.
    place: (BorrowedFd<'a>, &'a Path),
    bytes: OnceCell<io::Result<Vec<u8>>>,
}

impl<'a> Found<'a> {
    pub(super) fn new(path: &'a Path, stat: &'a Stat, folder: BorrowedFd<'a>, way: &'a Path) -> Self {
        Self { path, stat, place: (folder, way), bytes: OnceCell::new() }
    }

    pub(super) fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.stat.st_mode)
    }

    /// Whether it is a folder.
    pub fn is_folder(&self) -> bool {
        self.kind() == FileType::Directory
    }

    /// Whether it is a plain file.
    pub fn is_file(&self) -> bool {
        self.kind() == FileType::RegularFile
    }

    /// Its size in bytes, as the walk saw it.
    pub fn size(&self) -> u64 {
        self.stat.st_size as u64
    }

    /// When its content last changed, in seconds and nanoseconds.
    pub fn modified(&self) -> (i64, i64) {
        super::facts::Known::new(self.stat, None).facts.modified
    }

    /// The content of a file of up to 1 MiB.
    pub fn bytes(&self) -> Option<&[u8]> {
        let is_small = self.is_file() && self.size() <= MAX_HELD;
        is_small.then(|| self.bytes.get_or_init(|| self.read()).as_deref().ok())?
    }

    /// The content of a file of any size, to be searched. Nothing is opened until it is read.
    pub fn content(&self) -> impl Read {
        Content { found: self, file: None, offset: 0 }
    }

    /// Why the content could not be read, if it was asked for.
    pub(super) fn failure(&self) -> io::Result<()> {
        match self.bytes.get() {
            Some(Err(error)) => Err(io::Error::new(error.kind(), error.to_string())),
            _ => Ok(()),
        }
    }

    pub(super) fn open(&self) -> io::Result<File> {
        // The top of a walk may be a file, which no folder of the walk holds.
        if self.place.1.is_absolute() {
            File::open(self.place.1)
        } else {
            open_beneath(self.place.0, self.place.1)
        }
    }

    pub(super) fn target(&self) -> io::Result<Vec<u8>> {
        Ok(rustix::fs::readlinkat(self.place.0, self.place.1, Vec::new())?.into_bytes())
    }

    /// One call reads a file that still has its size.
    fn read(&self) -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (self.open()?, vec![0; self.size() as usize + 1]);
        let length = file.read(&mut bytes)?;
        bytes.truncate(length);
        if length as u64 != self.size() {
            file.take(2 * MAX_HELD).read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    }
}

/// It steps over a large file's holes, so a huge sparse file costs what its data does.
struct Content<'a> {
    found: &'a Found<'a>,
    file: Option<File>,
    offset: u64,
}

impl Read for Content<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = match self.found.bytes() {
            Some(bytes) => bytes.get(self.offset as usize..).unwrap_or_default().read(buffer)?,
            None => self.read_data(buffer)?,
        };
        self.offset += length as u64;
        Ok(length)
    }
}

impl Content<'_> {
    fn read_data(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(self.found.open()?),
        };
        self.offset = match rustix::fs::seek(file, SeekFrom::Data(self.offset)) {
            Err(Errno::NXIO) => return Ok(0),
            // One byte of the hole is read, so that what lies on its two sides stays apart.
            start => start?.saturating_sub(1).max(self.offset),
        };
        file.read_at(buffer, self.offset)
    }
}

/// Asks about `top`, and each link, folder and file under it that this user can read. False keeps it
/// out of a folder.
pub fn survey(top: &Path, mut ask: impl FnMut(&Found<'_>) -> bool) -> io::Result<()> {
    let (stat, whole) = (rustix::fs::stat(top)?, std::path::absolute(top)?);
    let found = Found::new(top, &stat, CWD, &whole);
    if !ask(&found) || !found.is_folder() {
        return Ok(());
    }
    walk(top, |visit| {
        let Visit::Entry(entry) = visit else { return Ok(true) };
        let is_plain =
            matches!(entry.kind(), FileType::Directory | FileType::RegularFile | FileType::Symlink);
        Ok(is_plain
            && is_readable(&entry)
            && ask(&Found::new(&top.join(entry.path), entry.stat, entry.parent, Path::new(entry.name))))
    })
}

pub(super) fn is_readable(entry: &Entry<'_>) -> bool {
    let (open_to_all, needed) = match entry.kind() {
        FileType::Directory => (0o555, Access::READ_OK | Access::EXEC_OK),
        _ => (0o444, Access::READ_OK),
    };
    entry.stat.st_mode & open_to_all == open_to_all
        // One that has just gone is passed over later, and is not told of as unreadable.
        || matches!(rustix::fs::accessat(entry.parent, entry.name, needed, AtFlags::empty()), Ok(()) | Err(Errno::NOENT))
}
