//! Reads a bundle, which may have come from anyone.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use crate::Record;
use crate::content::{Content, STREAM_CAP};
use crate::inside::{check_plain, open_inside};
use crate::keys::PublicKey;
use crate::summary::Summary;
use crate::tally::Tally;
use crate::verify::{Flaw, Sealed};
use crate::{BLOBS, CONTRACT, EVENTS, SEAL};

/// Well above the largest event that a run writes.
const MAX_LINE: u64 = 64 << 20;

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
        Self::is_at(folder) || crate::BATCH_FILES.iter().all(|name| folder.join(name).exists())
    }

    /// Empties a bundle whose writer was killed before its first event. True if the folder is empty now.
    pub fn clear_unbegun(&self) -> bool {
        let own = |name| self.folder.join(name);
        if self.open(EVENTS).and_then(|file| file.metadata()).is_ok_and(|file| file.len() == 0)
            && !self.is_sealed()
        {
            _ = (
                fs::remove_file(own(crate::RESERVE)),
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
        Ok(crate::digest(&first?))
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
        Ok(Lines { reader: BufReader::with_capacity(1 << 16, file), partial: Vec::new() })
    }

    /// The events of a bundle that has been verified. A line that cannot be read is an error.
    pub fn records(&self) -> io::Result<impl Iterator<Item = io::Result<Record>> + use<>> {
        Ok(self.lines()?.map(|line| Ok(serde_json::from_slice(&line?)?)))
    }

    /// The summary that the events give, and the state of the seal. Without a good seal by a trusted
    /// key, the verdict is `unknown`.
    pub fn summary(&self, trusted: &[PublicKey]) -> (Summary, Result<Sealed, Flaw>) {
        self.read_all(trusted, |_, _| {})
    }

    /// The same, and meanwhile `visit` is shown each event with its line.
    pub fn read_all(
        &self,
        trusted: &[PublicKey],
        mut visit: impl FnMut(Record, &[u8]),
    ) -> (Summary, Result<Sealed, Flaw>) {
        let (mut tally, mut unreadable) = (Tally::default(), 0);
        let seal = std::thread::scope(|scope| {
            let verifying = std::thread::Builder::new().spawn_scoped(scope, || self.verify(trusted));
            for line in self.lines().into_iter().flatten().map_while(Result::ok) {
                match serde_json::from_slice::<Record>(&line) {
                    Ok(record) => (tally.add(&record), visit(record, &line)).1,
                    Err(_) => unreadable += 1,
                }
            }
            verifying.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(|| self.verify(trusted))
        });
        let mut summary = tally.summary();
        if unreadable > 0 {
            summary = summary.with_gap(&format!("{unreadable} event(s) cannot be read"));
        }
        if let Err(flaw) = &seal {
            summary = summary.with_gap(&flaw.to_string());
        }
        (summary, seal)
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

/// The whole lines of `events.jsonl`, without their newlines. After `None`, it goes on if the file grows.
pub struct Lines {
    reader: BufReader<File>,
    partial: Vec<u8>,
}

impl Iterator for Lines {
    type Item = io::Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        let room = MAX_LINE - self.partial.len() as u64;
        if let Err(error) = (&mut self.reader).take(room).read_until(b'\n', &mut self.partial) {
            return Some(Err(error));
        }
        if self.partial.pop_if(|last| *last == b'\n').is_some() {
            return Some(Ok(std::mem::take(&mut self.partial)));
        }
        (self.partial.len() as u64 == MAX_LINE)
            .then(|| Err(io::Error::other("an event is longer than 64 MiB")))
    }
}
