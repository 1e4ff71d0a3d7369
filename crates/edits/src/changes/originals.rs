//! What text files held before the agent began, which a three-way merge needs as its base.
//!
//! The agent overwrites its copy, and the user may edit their own file meanwhile, so neither can give
//! that later. It is one tar archive, since one file is much cheaper to write than thousands, and each
//! entry is named by the SHA-256 of its content.

use std::collections::{HashMap, HashSet};
use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::version::is_text;

pub(crate) const ORIGINALS: &str = "originals.tar";

pub(crate) struct Writer {
    archive: tar::Builder<BufWriter<File>>,
    written: HashSet<String>,
}

impl Writer {
    /// Adds to the archive at `path`, or starts one.
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = OpenOptions::new().append(true).create(true).open(path)?;
        Ok(Self {
            archive: tar::Builder::new(BufWriter::with_capacity(1 << 18, file)),
            written: HashSet::new(),
        })
    }

    /// Passes over what is not text, since that cannot be merged.
    pub fn add(&mut self, digest: &str, bytes: &[u8]) -> io::Result<()> {
        if !is_text(bytes) || !self.written.insert(digest.to_owned()) {
            return Ok(());
        }
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o600);
        self.archive.append_data(&mut header, digest, bytes)
    }

    pub fn finish(self) -> io::Result<()> {
        self.archive.into_inner()?.flush()
    }
}

pub(crate) struct Reader {
    file: File,
    /// Each entry's offset and size.
    entries: HashMap<String, (u64, u64)>,
}

impl Reader {
    /// An archive that a power cut has torn gives the entries before the tear.
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let mut archive = tar::Archive::new(&file);
        archive.set_ignore_zeros(true);
        let mut entries = HashMap::new();
        for entry in archive.entries_with_seek()?.map_while(Result::ok) {
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            entries.insert(name, (entry.raw_file_position(), entry.size()));
        }
        Ok(Self { file, entries })
    }

    pub fn read(&self, digest: &str) -> Option<Vec<u8>> {
        let (offset, size) = *self.entries.get(digest)?;
        let mut bytes = vec![0; usize::try_from(size).ok()?];
        self.file.read_exact_at(&mut bytes, offset).ok()?;
        (evidence::digest(&bytes) == digest).then_some(bytes)
    }
}
