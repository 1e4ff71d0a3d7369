//! Writes events as lines, each of which holds the hash of the line before it.

use std::fs::File;
use std::io::{self, Write};

use jiff::Timestamp;

use crate::format::{Event, Hash, NO_PREVIOUS, Record, digest};
use crate::summary::Tally;

/// Most lines fit in a buffer of this size.
const USUAL_LINE: usize = 2048;

/// The state of `events.jsonl` after the last whole line.
pub(super) struct Chain {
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
    pub fn new() -> Self {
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

    /// Takes account of a line that is in the file. `line` is given without its newline.
    pub fn advance(&mut self, line: &[u8], record: &Record) {
        self.count += 1;
        self.length += line.len() as u64 + 1;
        self.head = digest(line);
        self.file_hash.update(line);
        self.file_hash.update(b"\n");
        self.tally.add(record);
    }

    /// Writes the event as the next line of `file`, and gives that line's length.
    pub fn write(&mut self, mut file: &File, event: Event) -> io::Result<usize> {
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
