//! Writes events as lines, each of which holds the hash of the line before it.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;

use super::relay::Relay;
use crate::format::{BLOBS, EVENTS, Event, Hash, NO_PREVIOUS, Record, digest};
use crate::summary::Tally;

/// In a line, the name of a blob follows this.
const BLOB: &[u8] = br#""blob":""#;

/// The state of `events.jsonl` after the last whole line.
pub(super) struct Chain {
    pub file: Arc<File>,
    pub contract_digest: String,
    /// Set if the log is a guard's, which is cut into segments.
    pub relay: Option<Relay>,
    /// The last line that was written here.
    pub line: Vec<u8>,
    pub count: u64,
    /// The size in bytes of the whole lines in the file.
    pub length: u64,
    /// The events that tell how the run ended, if they came after a failed write.
    pub unwritten: Vec<Event>,
    /// The SHA-256 of the last line.
    pub head: String,
    pub file_hash: Hash,
    pub tally: Tally,
    pub sealed: bool,
}

impl Chain {
    /// Makes `events.jsonl` in `folder`.
    pub fn create(folder: &Path, contract: &str) -> io::Result<Self> {
        let file = OpenOptions::new().append(true).create_new(true).open(folder.join(EVENTS))?;
        Ok(Self::new(file, digest(contract.as_bytes())))
    }

    pub fn new(file: File, contract_digest: String) -> Self {
        let head = NO_PREVIOUS.to_owned();
        Self {
            file: file.into(),
            contract_digest,
            relay: None,
            line: Vec::new(),
            count: 0,
            length: 0,
            unwritten: Vec::new(),
            head,
            file_hash: Hash::default(),
            tally: Tally::default(),
            sealed: false,
        }
    }

    /// Takes account of a line that is in the file. `line` is given without its newline.
    pub fn advance(&mut self, line: &[u8], record: &Record) {
        self.count += 1;
        self.length += line.len() as u64 + 1;
        self.head = digest(line);
        self.file_hash.update(line);
        self.file_hash.update(b"\n");
        self.tally.add(record);
    }

    /// Writes the event as the next line, and gives that line's length.
    pub fn write(&mut self, event: Event) -> io::Result<usize> {
        let time = Timestamp::from_microsecond(Timestamp::now().as_microsecond()).unwrap_or_default();
        let record = Record { seq: self.count, time, event, prev: self.head.clone() };
        let mut line = std::mem::take(&mut self.line);
        line.clear();
        serde_json::to_writer(&mut line, &record)?;
        line.push(b'\n');
        (&*self.file).write_all(&line)?;
        line.pop();
        self.advance(&line, &record);
        self.line = line;
        Ok(self.line.len() + 1)
    }

    /// The id by which the log's callers will know the next event.
    pub fn next_id(&self) -> u64 {
        self.relay.as_ref().map_or(0, |relay| relay.base) + self.count
    }

    /// Does what [`Self::write`] does for an event whose references are ids. `folder` is the bundle's.
    pub fn write_with_ids(&mut self, event: Event, folder: &Path) -> io::Result<usize> {
        let Some(mut relay) = self.relay.take() else { return self.write(event) };
        let seq = self.count;
        let written = self.write(relay.localised(event.clone())).and_then(|length| {
            relay.note(seq, event, &self.tally);
            relay.earlier.iter().try_for_each(|from| self.copy_blobs_of_the_last_event(from, folder))?;
            Ok(length)
        });
        self.relay = Some(relay);
        written
    }

    /// Gives the bundle in `to` each blob that the event names, and that was stored in `from` before a cut.
    pub fn copy_blobs_of_the_last_event(&self, from: &Path, to: &Path) -> io::Result<()> {
        let starts = memchr::memmem::find_iter(&self.line, BLOB).map(|at| at + BLOB.len());
        let names = starts.filter_map(|at| str::from_utf8(self.line.get(at..at + 64)?).ok());
        for name in names.filter(|name| name.bytes().all(|byte| byte.is_ascii_hexdigit())) {
            let [old, new] = [from, to].map(|bundle| bundle.join(BLOBS).join(name));
            if !new.exists() && old.exists() {
                fs::copy(old, new)?;
            }
        }
        Ok(())
    }
}
