//! Cuts `events.jsonl` into lines, with a bound on their length, and parses them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use crate::format::Record;

/// This is well above the largest event that a run writes.
const MAX_LINE: u64 = 64 << 20;

/// The whole lines of `events.jsonl`, without their newlines. After `None`, it goes on if the file grows.
pub struct Lines {
    reader: BufReader<File>,
    partial: Vec<u8>,
}

impl Lines {
    pub(super) fn new(file: File) -> Self {
        Self { reader: BufReader::with_capacity(1 << 16, file), partial: Vec::new() }
    }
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

/// The records of `events.jsonl`. After `None`, it goes on if the file grows.
pub struct Records(Lines);

impl Records {
    pub(super) fn new(lines: Lines) -> Self {
        Self(lines)
    }
}

impl Iterator for Records {
    type Item = io::Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.0.next()?.and_then(|line| Ok(serde_json::from_slice(&line)?)))
    }
}
