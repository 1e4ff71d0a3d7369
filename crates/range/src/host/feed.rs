//! `feed`: other services' output, as JSON lines on a service's standard input.

use std::fs::File;
use std::io::{self, Write};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use evidence::Stream;
use serde_json::json;

/// A reader that falls this far behind misses lines, so that it holds no service up.
const MAX_WAITING: usize = 1 << 16;
/// A longer line is cut into several.
const MAX_LINE: usize = 4 << 10;

pub(crate) fn channel() -> (SyncSender<String>, Receiver<String>) {
    sync_channel(MAX_WAITING)
}

pub(crate) fn pour(lines: Receiver<String>, mut input: File) -> io::Result<()> {
    crate::threads::spawn("feed", move || lines.iter().try_for_each(|line| input.write_all(line.as_bytes())))
        .map(drop)
}

/// Cuts one stream into lines.
pub(crate) struct LineCutter {
    service: String,
    stream: Stream,
    readers: Vec<SyncSender<String>>,
    line: Vec<u8>,
    lost: u64,
}

impl LineCutter {
    pub fn new(service: &str, stream: Stream, readers: Vec<SyncSender<String>>) -> Self {
        Self { service: service.to_owned(), stream, readers, line: Vec::new(), lost: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        for byte in bytes {
            self.line.extend((*byte != b'\n').then_some(byte));
            if *byte == b'\n' || self.line.len() == MAX_LINE {
                self.send();
            }
        }
    }

    fn send(&mut self) {
        let (line, time) = (std::mem::take(&mut self.line), jiff::Timestamp::now());
        let mut record = json!({
            "time": format!("{time:.3}"), "service": self.service, "stream": self.stream,
            "line": String::from_utf8_lossy(&line).trim_end(),
        });
        if let Some(fields) = record.as_object_mut().filter(|_| self.lost > 0) {
            fields.insert("lost".to_owned(), self.lost.into());
        }
        let missed =
            self.readers.iter().filter(|reader| reader.try_send(format!("{record}\n")).is_err()).count();
        self.lost = if missed > 0 { self.lost + 1 } else { 0 };
    }
}

impl Drop for LineCutter {
    fn drop(&mut self) {
        if !self.line.is_empty() {
            self.send();
        }
    }
}
