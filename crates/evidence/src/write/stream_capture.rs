//! Collects a long stream, such as a process's output, on the disk.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use super::capture::Capture;
use super::keeper::Keeper;
use super::log::Log;
use crate::format::{BODY_CAP, Content, Hash, Resize, STREAM_CAP};

const MAX_RESIZES: usize = 1000;

/// Collects a long stream on disk as it passes, so that a crash leaves what came before it.
pub struct StreamCapture {
    log: Log,
    path: PathBuf,
    file: Option<File>,
    size: u64,
    hash: Hash,
    /// The hash of the kept part, once the stream has passed the cap.
    kept_hash: Option<Hash>,
    /// The last line, while it has not ended. A mask is applied to whole lines, so that it finds data which
    /// came in two parts.
    line: Vec<u8>,
    masked: bool,
    /// All that was kept, as it came, once a verifier has asked for that.
    unmasked: Option<Vec<u8>>,
    started: Instant,
    /// Pairs of the milliseconds since the start, and how many bytes had come by then.
    moments: Vec<(u128, u64)>,
    sizes: Vec<Resize>,
}

impl StreamCapture {
    /// Starts a capture. `label` names its file until it is finished, and must be unique until then.
    pub fn new(log: &Log, label: &str) -> Self {
        let path = log.blob_path(&format!("{label}.partial"));
        Self {
            log: log.clone(),
            path,
            file: None,
            size: 0,
            hash: Hash::default(),
            kept_hash: None,
            line: Vec::new(),
            masked: false,
            unmasked: None,
            started: Instant::now(),
            moments: Vec::new(),
            sizes: Vec::new(),
        }
    }

    /// Also keeps the stream in memory as it was before masking, so that a verifier can judge it.
    pub fn for_a_verifier(self) -> Self {
        Self { unmasked: Some(Vec::new()), ..self }
    }

    /// Takes the next part of the stream.
    pub fn push(&mut self, bytes: &[u8]) {
        if !self.log.has_mask() {
            return self.take(bytes);
        }
        if let Some(unmasked) = self.unmasked.as_mut().filter(|_| self.size <= STREAM_CAP) {
            unmasked.extend(bytes);
        }
        self.line.extend(bytes);
        let end =
            bytes.iter().rposition(|byte| *byte == b'\n').map(|at| self.line.len() - bytes.len() + at + 1);
        self.take_masked(end.unwrap_or(if self.line.len() > BODY_CAP { self.line.len() } else { 0 }));
    }

    fn take_masked(&mut self, length: usize) {
        let mut lines: Vec<u8> = self.line.drain(..length).collect();
        self.masked |= self.log.mask(&mut lines);
        self.take(&lines);
    }

    fn take(&mut self, bytes: &[u8]) {
        let room = usize::try_from(STREAM_CAP.saturating_sub(self.size)).unwrap_or(usize::MAX);
        let (kept, rest) = bytes.split_at(room.min(bytes.len()));
        if !kept.is_empty() {
            let written = self.write(kept);
            self.log.note_write(written, kept.len());
            self.hash.update(kept);
        }
        if !rest.is_empty() {
            self.kept_hash.get_or_insert_with(|| self.hash.clone());
            self.hash.update(rest);
        }
        self.size += bytes.len() as u64;
        // The timing gets coarser as the stream gets longer, which bounds the size of this list.
        let (now, step) = (self.started.elapsed().as_millis(), 20 + self.moments.len() as u128 / 50);
        match self.moments.last_mut() {
            Some((then, size)) if now < *then + step => *size = self.size,
            _ if kept.is_empty() => {}
            _ => self.moments.push((now, self.size)),
        }
    }

    /// Notes the size that the stream's terminal has now. Past the most, only the latest is kept.
    pub fn note_size(&mut self, size: [u16; 2]) {
        if self.sizes.last().is_none_or(|last| last.size != size) {
            self.sizes.truncate(MAX_RESIZES - 1);
            self.sizes.push(Resize { byte: self.size + self.line.len() as u64, size });
        }
    }

    /// The sizes that its terminal has had since it had the size `first`.
    pub fn resizes(&self, first: Option<[u16; 2]>) -> Vec<Resize> {
        self.sizes.iter().copied().skip_while(|own| Some(own.size) == first).collect()
    }

    /// Stores when the bytes came, as lines of milliseconds and the size by then.
    pub fn timing(&self) -> Content {
        let mut capture = Capture::keeping(usize::MAX);
        for (time, size) in &self.moments {
            capture.push(format!("{time} {size}\n").as_bytes());
        }
        capture.finish(&self.log)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.file {
            Some(file) => file,
            empty => {
                let _place = self.log.hold_the_place();
                empty.insert(self.log.reserve_for_a_blob().and_then(|()| File::create_new(&self.path))?)
            }
        }
        .write_all(bytes)
    }

    /// Ends the stream, and gives its file the name of its hash.
    pub fn finish(mut self) -> Content {
        self.take_masked(self.line.len());
        let sha256 = self.hash.finish();
        let truncated = self.kept_hash.is_some();
        let name = self.kept_hash.map_or_else(|| sha256.clone(), Hash::finish);
        let blob = self.file.and_then(|_| {
            // After a failed write the file is not what its hash would claim.
            if self.log.failure().is_some() {
                return None;
            }
            let _place = self.log.hold_the_place();
            self.log.note_write(fs::rename(&self.path, self.log.blob_path(&name)), 0).then_some(name)
        });
        let unmasked = self.unmasked.filter(|_| self.masked).map(Arc::from);
        Content {
            size: self.size,
            sha256: Some(sha256),
            text: None,
            blob,
            truncated,
            rest: Vec::new(),
            masked: self.masked,
            unmasked,
        }
    }
}
