//! Reads a bundle, which may have come from anyone.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use super::inside::{check_plain, open_inside};
use super::lines::Lines;
use crate::format::{
    BATCH_FILES, BLOBS, CONTRACT, Content, EVENTS, RESERVE, Record, SEAL, STREAM_CAP, digest,
};

pub struct Bundle {
    folder: PathBuf,
    /// The folder that the user named, and the way from it to `folder`, on which no link is followed.
    way: (PathBuf, PathBuf),
    /// For one that came as a file, the folder that it is unpacked in.
    pub(crate) unpacked: Option<tempfile::TempDir>,
}

impl Bundle {
    pub fn at(folder: PathBuf) -> Self {
        Self { way: (folder.clone(), PathBuf::new()), folder, unpacked: None }
    }

    /// One of those in a batch's or a record's folder, which may have come from anyone too.
    pub fn inside(top: &Path, path: &Path) -> Self {
        Self { folder: top.join(path), way: (top.to_owned(), path.to_owned()), unpacked: None }
    }

    /// Fails if it holds a link, a pipe or a device. None is ever opened, but nor is such a bundle to be shown.
    pub fn check_plain(&self) -> io::Result<()> {
        let blobs = self.folder.join(BLOBS);
        check_plain(&self.folder)?;
        if blobs.is_dir() { check_plain(&blobs) } else { Ok(()) }
    }

    /// Whether `folder` holds a bundle, sealed or not, or what is left of one.
    pub fn is_at(folder: &Path) -> bool {
        let has = |name: &str| folder.join(name).symlink_metadata().is_ok();
        [EVENTS, CONTRACT, SEAL].into_iter().filter(|name| has(name)).count() >= 2
    }

    /// Whether it is a bundle's folder or a batch's, which no agent is to see.
    pub fn is_evidence(folder: &Path) -> bool {
        Self::is_at(folder) || BATCH_FILES.iter().all(|name| folder.join(name).exists())
    }

    /// Empties a bundle whose writer was killed before its first event. True if the folder is empty now.
    pub fn clear_unbegun(&self) -> bool {
        let own = |name| self.folder.join(name);
        if self.open(EVENTS).and_then(|file| file.metadata()).is_ok_and(|file| file.len() == 0)
            && !self.is_sealed()
        {
            _ = (
                fs::remove_file(own(RESERVE)),
                fs::remove_dir(own(BLOBS)),
                fs::remove_file(own(CONTRACT)),
                fs::remove_file(own(EVENTS)),
            );
        }
        fs::read_dir(&self.folder).is_ok_and(|mut entries| entries.next().is_none())
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The SHA-256 of its first event, which tells this run from every other, wherever its bundle is moved.
    pub fn identity(&self) -> io::Result<String> {
        let first = self.lines()?.next().ok_or_else(|| io::Error::other("the bundle has no event"))?;
        Ok(digest(&first?))
    }

    pub fn is_sealed(&self) -> bool {
        self.folder.join(SEAL).exists()
    }

    pub fn lines(&self) -> io::Result<Lines> {
        self.lines_from(0)
    }

    pub fn lines_from(&self, byte: u64) -> io::Result<Lines> {
        let mut file = self.open(EVENTS)?;
        file.seek(io::SeekFrom::Start(byte))?;
        Ok(Lines::new(file))
    }

    /// The events of a bundle that has been verified. A line that cannot be read is an error.
    pub fn records(&self) -> io::Result<impl Iterator<Item = io::Result<Record>> + use<>> {
        Ok(self.lines()?.map(|line| Ok(serde_json::from_slice(&line?)?)))
    }

    pub fn contract(&self) -> io::Result<String> {
        io::read_to_string(self.open(CONTRACT)?.take(STREAM_CAP))
    }

    /// What was kept of `content`, as it was before it was masked, which only the run that masked it knows.
    pub fn read_unmasked(&self, content: &Content) -> io::Result<Vec<u8>> {
        content.unmasked.as_ref().map_or_else(|| self.read(content), |bytes| Ok(bytes.to_vec()))
    }

    /// What was kept of `content`.
    pub fn read(&self, content: &Content) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        match (&content.text, &content.blob) {
            (Some(text), _) => bytes.extend(text.bytes()),
            (None, Some(blob)) if !blob.contains('/') => {
                self.open(&format!("{BLOBS}/{blob}"))?.take(STREAM_CAP).read_to_end(&mut bytes)?;
            }
            _ if content.size == 0 => {}
            _ => return Err(io::Error::other("it was not kept")),
        }
        Ok(bytes)
    }

    pub(crate) fn open(&self, name: &str) -> io::Result<File> {
        open_inside(&self.way.0, &self.way.1.join(name))
    }
}
