//! Opens the files of a bundle.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::FileType;

use super::inside::{check_entries, list_inside, open_inside};
use super::lines::{Lines, Records};
use crate::format::{BATCH_FILES, BLOBS, CONTRACT, Content, EVENTS, Event, SEAL, STREAM_CAP, digest};

type Entries = Vec<(OsString, FileType)>;

/// The folder of one run's evidence. Nothing in it can be trusted until [`Bundle::verify`] has passed.
pub struct Bundle {
    folder: PathBuf,
    /// The folder that the user named, which may itself be a link.
    top: PathBuf,
    /// The path from `top` to `folder`, on which no link is followed.
    path: PathBuf,
    /// The temporary folder of a bundle that came as one file. Dropping it removes the folder.
    pub(super) unpacked: Option<tempfile::TempDir>,
}

impl Bundle {
    /// The bundle in `folder`. Nothing is opened yet.
    pub fn at(folder: PathBuf) -> Self {
        Self { top: folder.clone(), path: PathBuf::new(), folder, unpacked: None }
    }

    /// The bundle at `path` in the folder of a batch or of a change record. That folder may have come from
    /// anyone too, so no link under `top` is followed.
    pub fn inside(top: &Path, path: &Path) -> Self {
        Self { folder: top.join(path), top: top.to_owned(), path: path.to_owned(), unpacked: None }
    }

    /// Fails if the bundle holds a link, a pipe or a device. No reader would open one, but such a bundle is
    /// not to be shown at all.
    pub fn check_plain(&self) -> io::Result<()> {
        let (own, blobs) = self.entries()?;
        check_entries(&own)?;
        check_entries(&blobs)
    }

    /// Whether `folder` holds a bundle, sealed or not, or what is left of one.
    pub fn is_at(folder: &Path) -> bool {
        let has = |name: &str| folder.join(name).symlink_metadata().is_ok();
        [EVENTS, CONTRACT, SEAL].into_iter().filter(|name| has(name)).count() >= 2
    }

    /// Whether `folder` is a bundle's or a batch's, neither of which an agent may see.
    pub fn is_evidence(folder: &Path) -> bool {
        Self::is_at(folder) || BATCH_FILES.iter().all(|name| folder.join(name).exists())
    }

    /// The bundle's folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The SHA-256 of its first event, which tells this run from every other, wherever its bundle is moved.
    pub fn identity(&self) -> io::Result<String> {
        let first = self.lines()?.next().ok_or_else(|| io::Error::other("the bundle has no event"))?;
        Ok(digest(&first?))
    }

    /// Whether it has a seal. Only [`Self::verify`] says whether the seal is good.
    pub fn is_sealed(&self) -> bool {
        self.folder.join(SEAL).symlink_metadata().is_ok()
    }

    /// The stored lines of the events.
    pub fn lines(&self) -> io::Result<Lines> {
        self.lines_from(0)
    }

    /// The stored lines from this offset on, which must be the start of a line.
    pub fn lines_from(&self, byte: u64) -> io::Result<Lines> {
        let mut file = self.open(EVENTS)?;
        file.seek(io::SeekFrom::Start(byte))?;
        Ok(Lines::new(file))
    }

    /// The events, each with its place in the chain. A line that cannot be read is an error.
    pub fn records(&self) -> io::Result<Records> {
        self.lines().map(Records::new)
    }

    /// The events alone. A line that cannot be read is an error.
    pub fn events(&self) -> io::Result<impl Iterator<Item = io::Result<Event>> + use<>> {
        Ok(self.records()?.map(|record| Ok(record?.event)))
    }

    /// When the last event was written, by the time of the file.
    pub fn last_written(&self) -> io::Result<SystemTime> {
        self.open(EVENTS)?.metadata()?.modified()
    }

    /// The text of the run's contract.
    pub fn contract(&self) -> io::Result<String> {
        io::read_to_string(self.open(CONTRACT)?.take(STREAM_CAP))
    }

    /// What was kept of `content`, as it was before masking. Only the run that masked it still has that, so
    /// any other reader gets the masked bytes.
    pub fn read_unmasked(&self, content: &Content) -> io::Result<Vec<u8>> {
        content.unmasked.as_ref().map_or_else(|| self.read(content), |bytes| Ok(bytes.to_vec()))
    }

    /// What was kept of `content`.
    pub fn read(&self, content: &Content) -> io::Result<Vec<u8>> {
        match (&content.text, &content.blob) {
            (Some(text), _) => Ok(text.clone().into_bytes()),
            (None, Some(blob)) if !blob.contains('/') => self.read_blob(Path::new(blob)),
            _ if content.size == 0 => Ok(Vec::new()),
            _ => Err(io::Error::other("it was not kept")),
        }
    }

    /// What was kept in each blob, whether or not an event names it.
    pub fn blobs(&self) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>>> {
        let (_, blobs) = self.entries()?;
        Ok(blobs.into_iter().map(|(name, _)| self.read_blob(Path::new(&name))))
    }

    fn read_blob(&self, name: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(Path::new(BLOBS).join(name))?.take(STREAM_CAP).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// The folder's own entries but for the folder `blobs`, and then the entries of that.
    pub(super) fn entries(&self) -> io::Result<(Entries, Entries)> {
        let mut own = list_inside(&self.top, &self.path)?;
        let Some(at) = own.iter().position(|(name, kind)| name == BLOBS && kind.is_dir()) else {
            return Ok((own, Vec::new()));
        };
        own.remove(at);
        Ok((own, list_inside(&self.top, &self.path.join(BLOBS))?))
    }

    /// Opens one of the bundle's files. Every read goes through this.
    pub(crate) fn open(&self, name: impl AsRef<Path>) -> io::Result<File> {
        open_inside(&self.top, &self.path.join(name))
    }
}
