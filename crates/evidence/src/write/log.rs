//! Appends events and blobs to the bundle of a live run.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, RwLock, RwLockReadGuard};

use super::chain::Chain;
use super::durable;
use super::keeper::Keeper;
use super::mask::{self, Mask};
use super::reserve::reserve;
use crate::format::{BLOBS, CONTRACT, Content, EVENTS, Event, RESERVE, SUMMARY};
use crate::read::Bundle;
use crate::summary::Summary;

/// This much room is held on the disk for the last events, the summary and the seal.
pub(super) const RESERVED: u64 = 64 << 10;
/// Each blob adds a line to the seal, and so this much to the room that is held.
const RESERVED_PER_BLOB: u64 = 256;
/// The room grows once for this many blobs, which saves a system call for each.
const BLOBS_AT_ONCE: u64 = 64;

/// The one writer of a run's events. Clones share it.
///
/// After the first failed write, nothing more is recorded, so nothing more may happen. The record can still
/// be sealed, with that failure as a gap.
#[derive(Clone)]
pub struct Log(pub(super) Arc<Shared>);

type Listener = Box<dyn Fn(&str) + Send + Sync>;
type Watcher = Box<dyn Fn(u64, &Event) + Send + Sync>;

/// What the clones of a [`Log`] share.
pub(super) struct Shared {
    pub folder: PathBuf,
    /// Whoever uses a path in the folder holds this, since a cut puts another folder in its place.
    pub place: RwLock<()>,
    chain: Mutex<Chain>,
    /// How many events are known to be on the disk. The lock is held while a sync runs, so that threads which
    /// wait for the disk share one sync.
    pub durable: Mutex<u64>,
    size: AtomicU64,
    blobs: AtomicU64,
    /// The bytes that [`Log::store_aside`] has been given.
    aside: AtomicU64,
    failure: OnceLock<String>,
    on_failure: OnceLock<Listener>,
    watchers: RwLock<Vec<Watcher>>,
    mask: OnceLock<Arc<dyn Mask>>,
}

impl Log {
    /// Starts a bundle in the empty folder `folder`. Until it is sealed, its summary reads `unknown`.
    pub fn create(folder: &Path, contract: &str, start: Event) -> io::Result<Self> {
        let log = Self::over(folder, Chain::create(folder, contract)?);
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

    /// Makes a log that goes on from `chain`, whose lines its file already holds.
    pub(super) fn over(folder: &Path, chain: Chain) -> Self {
        Self(Arc::new(Shared {
            folder: folder.to_owned(),
            place: RwLock::default(),
            chain: Mutex::new(chain),
            durable: Mutex::new(0),
            size: AtomicU64::new(0),
            blobs: AtomicU64::new(0),
            aside: AtomicU64::new(0),
            failure: OnceLock::new(),
            on_failure: OnceLock::new(),
            watchers: RwLock::default(),
            mask: OnceLock::new(),
        }))
    }

    /// Has `listener` told of the first failed write. The listener must not call back into the log.
    pub fn on_failure(&self, listener: impl Fn(&str) + Send + Sync + 'static) {
        self.0.on_failure.get_or_init(|| Box::new(listener));
    }

    /// Shows `watcher` each later event, unmasked, with its `seq`. The watcher must neither block nor call
    /// the log.
    pub fn watch(&self, watcher: impl Fn(u64, &Event) + Send + Sync + 'static) {
        self.0.watchers.write().unwrap_or_else(PoisonError::into_inner).push(Box::new(watcher));
    }

    /// Keeps what `mask` finds out of all later events and blobs.
    pub fn mask_with(&self, mask: Arc<dyn Mask>) {
        self.0.mask.get_or_init(|| mask);
    }

    /// Whether the log masks any data.
    pub fn has_mask(&self) -> bool {
        self.0.mask.get().is_some()
    }

    /// Whether the model's conversation is left out.
    pub fn withholds_conversation(&self) -> bool {
        self.0.mask.get().is_some_and(|mask| mask.withholds_conversation())
    }

    /// The bundle's folder.
    pub fn folder(&self) -> &Path {
        &self.0.folder
    }

    /// Why the first write failed, if one has.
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
        let masked = self.0.mask.get().map(|mask| mask::masked(&event, &**mask));
        let mut chain = self.chain();
        if chain.sealed {
            return None;
        }
        self.show_the_watchers(chain.next_id(), &event);
        let event = masked.unwrap_or(event);
        let (seq, for_the_end) = (chain.next_id(), tells_of_the_end(&event).then(|| event.clone()));
        if self.failure().is_none() {
            match chain.write_with_ids(event, &self.0.folder) {
                Ok(length) => return self.note_write(Ok(()), length).then_some(seq),
                Err(error) => _ = self.note_write(Err(error), 0),
            }
        }
        chain.unwritten.extend(for_the_end);
        None
    }

    pub(super) fn show_the_watchers(&self, seq: u64, event: &Event) {
        for watcher in self.0.watchers.read().unwrap_or_else(PoisonError::into_inner).iter() {
            watcher(seq, event);
        }
    }

    /// Blocks until the event `seq`, and what was kept of `body`, are on the disk. Returns false if they
    /// cannot be.
    pub fn make_durable(&self, seq: u64, body: Option<&Content>) -> bool {
        let _place = self.hold_the_place();
        if let Some(blob) = body.and_then(|body| body.blob.as_ref()) {
            self.note_write(durable::sync(&[self.blob_path(blob)]), 0);
        }
        let mut durable = self.0.durable.lock().unwrap_or_else(PoisonError::into_inner);
        let (count, file, seq) = {
            let chain = self.chain();
            // After a cut, the event may have been repeated anywhere up to the last.
            let base = chain.next_id() - chain.count;
            (chain.count, chain.file.clone(), seq.checked_sub(base).unwrap_or(chain.count - 1))
        };
        if *durable <= seq {
            // The first sync also covers the contract, and the folder entries that lead to the events.
            let names = || durable::sync(&[self.0.folder.clone(), self.0.folder.join(CONTRACT)]);
            let named = if *durable == 0 { names() } else { Ok(()) };
            if self.note_write(named.and_then(|()| file.sync_data()), 0) {
                *durable = count;
            }
        }
        *durable > seq && self.failure().is_none()
    }

    /// Keeps `bytes` whole, as a blob.
    pub fn keep(&self, bytes: &[u8]) -> Content {
        self.keep_whole(bytes)
    }

    /// Stores a part of a long response, which does not count towards the log's size. All of them together may
    /// take a quarter of the disk's free room, and `most` bytes. Says whether it has.
    pub fn store_aside(&self, name: &str, bytes: &[u8], most: u64) -> bool {
        let (path, size) = (self.blob_path(name), bytes.len() as u64);
        if path.metadata().is_ok_and(|blob| blob.len() == size) {
            return true;
        }
        let free = rustix::fs::statvfs(&self.0.folder).map_or(0, |disk| disk.f_bavail * disk.f_frsize);
        let taken = self.0.aside.fetch_add(size, Ordering::Relaxed) + size;
        let write = || self.reserve_for_a_blob().and_then(|()| fs::write(&path, bytes));
        taken <= most.min(free / 3) && write().inspect_err(|_| _ = fs::remove_file(&path)).is_ok()
    }

    /// What the log has kept of `content`.
    pub fn read(&self, content: &Content) -> io::Result<Vec<u8>> {
        let _place = self.hold_the_place();
        Bundle::at(self.0.folder.clone()).read(content)
    }

    pub(super) fn hold_the_place(&self) -> RwLockReadGuard<'_, ()> {
        self.0.place.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// A new segment has begun, with events of this size.
    pub(super) fn start_counting_anew(&self, size: u64) {
        self.0.size.store(size, Ordering::Relaxed);
        self.0.blobs.store(0, Ordering::Relaxed);
    }

    /// Makes sure that the room which is held for the seal allows for one more blob.
    pub(super) fn reserve_for_a_blob(&self) -> io::Result<()> {
        let count = self.0.blobs.fetch_add(1, Ordering::Relaxed) + 1;
        match count.is_multiple_of(BLOBS_AT_ONCE) {
            true => reserve(&self.0.folder.join(RESERVE), RESERVED + count * RESERVED_PER_BLOB),
            false => Ok(()),
        }
    }

    pub(super) fn blob_path(&self, name: &str) -> PathBuf {
        self.0.folder.join(BLOBS).join(name)
    }

    /// Counts a write of `size` bytes, or records its error as the log's failure. Returns true if the write
    /// worked.
    pub(super) fn note_write(&self, result: io::Result<()>, size: usize) -> bool {
        let Err(error) = result else {
            self.0.size.fetch_add(size as u64, Ordering::Relaxed);
            return true;
        };
        let cause = format!("the evidence cannot be written: {error}");
        if self.0.failure.set(cause.clone()).is_ok()
            && let Some(listener) = self.0.on_failure.get()
        {
            listener(&cause);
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
        for name in [RESERVE, SUMMARY, CONTRACT, EVENTS] {
            _ = fs::remove_file(self.0.folder.join(name));
        }
    }

    pub(super) fn chain(&self) -> MutexGuard<'_, Chain> {
        self.0.chain.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether the event says how the run ended. Such an event is small, so if it comes after a failed write it
/// is still written, in the room that was held for the seal.
fn tells_of_the_end(event: &Event) -> bool {
    matches!(
        event,
        Event::RunStop { .. } | Event::ProcessExit { .. } | Event::RunHook { .. } | Event::FileUnrecorded {}
    )
}

impl Keeper for Log {
    fn has_mask(&self) -> bool {
        Self::has_mask(self)
    }

    fn mask(&self, bytes: &mut [u8]) -> bool {
        self.0.mask.get().is_some_and(|mask| mask.overwrite(bytes))
    }

    fn store(&self, name: &str, bytes: &[u8]) -> Option<String> {
        let (path, _place) = (self.blob_path(name), self.hold_the_place());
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
}
