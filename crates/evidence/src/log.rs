//! Writes a bundle.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, RwLock};

use jiff::Timestamp;

use crate::bundle::Bundle;
use crate::content::Content;
use crate::hash::Hash;
use crate::masking::{self, Mask};
use crate::summary::Summary;
use crate::tally::Tally;
use crate::{BLOBS, CONTRACT, EVENTS, NO_PREVIOUS, RESERVE, SUMMARY, digest};
use crate::{Event, Record, durable, reserve};

mod ending;

const USUAL_LINE: usize = 2048;
/// The room that is held for the last events, the summary and the seal, and what each blob adds to that.
const RESERVED: u64 = 64 << 10;
const RESERVED_PER_BLOB: u64 = 256;
const BLOBS_AT_ONCE: u64 = 64;

/// The one writer of a run's events. Clones share it.
///
/// After the first failed write, nothing more is recorded, so nothing more may happen. The record can still
/// be sealed, with that failure as a gap.
#[derive(Clone)]
pub struct Log(Arc<Shared>);

type Listener = Box<dyn Fn(&str) + Send + Sync>;
type Watcher = Box<dyn Fn(u64, &Event) + Send + Sync>;

struct Shared {
    folder: PathBuf,
    file: File,
    chain: Mutex<Chain>,
    /// How many events are known to be on the disk. Held while a sync runs, so that others share it.
    durable: Mutex<u64>,
    size: AtomicU64,
    blobs: AtomicU64,
    failure: OnceLock<String>,
    on_failure: OnceLock<Listener>,
    watchers: RwLock<Vec<Watcher>>,
    mask: OnceLock<Arc<dyn Mask>>,
    contract_digest: String,
}

struct Chain {
    count: u64,
    /// Of the whole lines in the file.
    length: u64,
    /// The events that tell how the run ended, if they came after a failed write.
    unwritten: Vec<Event>,
    head: String,
    file_hash: Hash,
    tally: Tally,
    sealed: bool,
}

impl Chain {
    fn new() -> Self {
        let head = NO_PREVIOUS.to_owned();
        Self {
            count: 0,
            length: 0,
            unwritten: Vec::new(),
            head,
            file_hash: Hash::default(),
            tally: Tally::default(),
            sealed: false,
        }
    }

    /// `line` has no newline.
    fn advance(&mut self, line: &[u8], record: &Record) {
        self.count += 1;
        self.length += line.len() as u64 + 1;
        self.head = digest(line);
        self.file_hash.update(line);
        self.file_hash.update(b"\n");
        self.tally.add(record);
    }

    /// Writes the event as the next line of `file`, and gives that line's length.
    fn write(&mut self, mut file: &File, event: Event) -> io::Result<usize> {
        let time = Timestamp::from_microsecond(Timestamp::now().as_microsecond()).unwrap_or_default();
        let record = Record { seq: self.count, time, event, prev: self.head.clone() };
        let mut line = Vec::with_capacity(USUAL_LINE);
        serde_json::to_writer(&mut line, &record)?;
        line.push(b'\n');
        file.write_all(&line)?;
        line.pop();
        self.advance(&line, &record);
        Ok(line.len() + 1)
    }
}

impl Log {
    /// Starts a bundle in the empty folder `folder`. Until it is sealed, its summary reads `unknown`.
    pub fn create(folder: &Path, contract: &str, start: Event) -> io::Result<Self> {
        let file = OpenOptions::new().append(true).create_new(true).open(folder.join(EVENTS))?;
        let log = Self::over(folder, file, Chain::new(), digest(contract.as_bytes()));
        let begin = || {
            fs::create_dir(folder.join(BLOBS))?;
            fs::write(folder.join(CONTRACT), contract)?;
            reserve(&folder.join(RESERVE), RESERVED)?;
            log.append(start).ok_or_else(|| io::Error::other(log.failure().unwrap_or_default()))?;
            fs::write(folder.join(SUMMARY), log.summary().to_json())
        };
        begin().inspect_err(|_| log.discard())?;
        Ok(log)
    }

    fn over(folder: &Path, file: File, chain: Chain, contract_digest: String) -> Self {
        Self(Arc::new(Shared {
            folder: folder.to_owned(),
            file,
            chain: Mutex::new(chain),
            durable: Mutex::new(0),
            size: AtomicU64::new(0),
            blobs: AtomicU64::new(0),
            failure: OnceLock::new(),
            on_failure: OnceLock::new(),
            watchers: RwLock::default(),
            mask: OnceLock::new(),
            contract_digest,
        }))
    }

    /// `listener` hears of the first failed write. It must not call back into the log.
    pub fn on_failure(&self, listener: impl Fn(&str) + Send + Sync + 'static) {
        self.0.on_failure.get_or_init(|| Box::new(listener));
    }

    /// `watcher` is shown each later event, unmasked, with its `seq`. It must neither block nor call the log.
    pub fn watch(&self, watcher: impl Fn(u64, &Event) + Send + Sync + 'static) {
        self.0.watchers.write().unwrap_or_else(PoisonError::into_inner).push(Box::new(watcher));
    }

    /// Keeps what `mask` finds out of all later events and blobs.
    pub fn mask_with(&self, mask: Arc<dyn Mask>) {
        self.0.mask.get_or_init(|| mask);
    }

    pub fn has_mask(&self) -> bool {
        self.0.mask.get().is_some()
    }

    pub(crate) fn mask(&self, bytes: &mut [u8]) -> bool {
        self.0.mask.get().is_some_and(|mask| mask.overwrite(bytes))
    }

    /// Whether the model's conversation is left out.
    pub fn withholds_conversation(&self) -> bool {
        self.0.mask.get().is_some_and(|mask| mask.withholds_conversation())
    }

    pub fn folder(&self) -> &Path {
        &self.0.folder
    }

    pub fn failure(&self) -> Option<&str> {
        self.0.failure.get().map(String::as_str)
    }

    /// Bytes written so far, blobs included.
    pub fn size(&self) -> u64 {
        self.0.size.load(Ordering::Relaxed)
    }

    /// Records an event and gives its `seq`, or `None` if it could not be recorded.
    ///
    /// Each line goes straight to the kernel, so that a killed supervisor loses none.
    pub fn append(&self, event: Event) -> Option<u64> {
        let masked = self.0.mask.get().map(|mask| masking::masked(&event, &**mask));
        let mut chain = self.chain();
        if chain.sealed {
            return None;
        }
        self.0
            .watchers
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .for_each(|watcher| watcher(chain.count, &event));
        let event = masked.unwrap_or(event);
        let (seq, for_the_end) = (chain.count, ending::tells_of_the_end(&event).then(|| event.clone()));
        if self.failure().is_none() {
            match chain.write(&self.0.file, event) {
                Ok(length) => return self.note_write(Ok(()), length).then_some(seq),
                Err(error) => _ = self.note_write(Err(error), 0),
            }
        }
        chain.unwritten.extend(for_the_end);
        None
    }

    /// Blocks until the event `seq` is on the disk, and so is what was kept of `body`. False if it cannot be.
    pub fn make_durable(&self, seq: u64, body: Option<&Content>) -> bool {
        if let Some(blob) = body.and_then(|body| body.blob.as_ref()) {
            self.note_write(durable::sync(&[self.blob_path(blob)]), 0);
        }
        let mut durable = self.0.durable.lock().unwrap_or_else(PoisonError::into_inner);
        if *durable <= seq {
            let count = self.chain().count;
            // The first time, so are the contract and the names that lead to the events.
            let names = || durable::sync(&[self.0.folder.clone(), self.0.folder.join(CONTRACT)]);
            let named = if *durable == 0 { names() } else { Ok(()) };
            if self.note_write(named.and_then(|()| self.0.file.sync_data()), 0) {
                *durable = count;
            }
        }
        *durable > seq && self.failure().is_none()
    }

    /// Keeps `bytes` whole, as a blob.
    pub fn keep(&self, bytes: &[u8]) -> Content {
        let mut copy = if self.has_mask() { bytes.to_vec() } else { Vec::new() };
        let masked = self.mask(&mut copy);
        let bytes = if masked { &copy } else { bytes };
        let sha256 = digest(bytes);
        let blob = if bytes.is_empty() { None } else { self.store(&sha256, bytes) };
        Content { size: bytes.len() as u64, sha256: Some(sha256), blob, masked, ..Content::default() }
    }

    /// What the log has kept of `content`.
    pub fn read(&self, content: &Content) -> io::Result<Vec<u8>> {
        Bundle::at(self.0.folder.clone()).read(content)
    }

    pub(crate) fn store(&self, name: &str, bytes: &[u8]) -> Option<String> {
        let path = self.blob_path(name);
        // Another thread may be writing the same bytes, and may yet fail, so a short file is written again.
        if path.metadata().is_ok_and(|blob| blob.len() == bytes.len() as u64) {
            return Some(name.to_owned());
        }
        let write = || {
            self.reserve_for_a_blob()?;
            File::options().write(true).create(true).truncate(false).open(&path)?.write_all(bytes)
        };
        let written = write().inspect_err(|_| _ = fs::remove_file(&path));
        self.note_write(written, bytes.len()).then(|| name.to_owned())
    }

    /// Each blob has a line in the seal.
    pub(crate) fn reserve_for_a_blob(&self) -> io::Result<()> {
        let count = self.0.blobs.fetch_add(1, Ordering::Relaxed) + 1;
        match count.is_multiple_of(BLOBS_AT_ONCE) {
            true => reserve(&self.0.folder.join(RESERVE), RESERVED + count * RESERVED_PER_BLOB),
            false => Ok(()),
        }
    }

    pub(crate) fn blob_path(&self, name: &str) -> PathBuf {
        self.0.folder.join(BLOBS).join(name)
    }

    /// Counts a write of `size` bytes, or makes its failure the log's. True if it worked.
    pub(crate) fn note_write(&self, result: io::Result<()>, size: usize) -> bool {
        let Err(error) = result else {
            self.0.size.fetch_add(size as u64, Ordering::Relaxed);
            return true;
        };
        let cause = format!("the evidence cannot be written: {error}");
        if self.0.failure.set(cause.clone()).is_ok() {
            self.0.on_failure.get().inspect(|listener| listener(&cause));
        }
        false
    }

    /// The summary of the events so far.
    pub fn summary(&self) -> Summary {
        self.chain().tally.summary()
    }

    /// Empties the bundle's folder again, for a run in which nothing ran.
    pub fn discard(&self) {
        self.chain().sealed = true;
        _ = fs::remove_dir_all(self.0.folder.join(BLOBS));
        [RESERVE, SUMMARY, CONTRACT, EVENTS]
            .into_iter()
            .for_each(|name| _ = fs::remove_file(self.0.folder.join(name)));
    }

    fn chain(&self) -> MutexGuard<'_, Chain> {
        self.0.chain.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
