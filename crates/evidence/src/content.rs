//! Bytes in the evidence: kept up to a cap, and always counted and hashed in full.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::hash::Hash;
use crate::log::Log;

/// How much of an HTTP body, or of one direction of a WebSocket, is kept unless the contract says.
pub const BODY_CAP: usize = 1 << 20;
/// How much of a process's output, or of a changed file, is kept.
pub const STREAM_CAP: u64 = 64 << 20;
/// A body of text up to this size stands in its event.
const INLINE_CAP: usize = 2048;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Content {
    pub size: u64,
    /// Of all `size` bytes. Absent for a file too large to read.
    pub sha256: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The name under `blobs/` of what was kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blob: Option<String>,
    /// Less than `size` was kept.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// Data of a masked class was overwritten or left out. `sha256` is then of what was kept.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
    /// What was kept, before it was masked. It is for the run's verifiers, and is never written.
    #[serde(skip)]
    pub unmasked: Option<Arc<[u8]>>,
}

impl Content {
    /// Whether the bundle holds all of it.
    pub fn is_whole(&self) -> bool {
        !self.truncated && !self.masked
    }

    /// Whether a verifier can have all of it.
    pub fn can_be_judged(&self) -> bool {
        !self.truncated && (!self.masked || self.unmasked.is_some())
    }

    /// For bytes that the evidence must not hold.
    pub fn withheld(size: u64) -> Self {
        Self { size, masked: true, truncated: size > 0, ..Self::default() }
    }
}

/// Collects a body in memory as it passes.
#[derive(Default)]
pub struct Capture {
    kept: Vec<u8>,
    size: u64,
    hash: Hash,
    cap: usize,
    withheld: bool,
}

impl Capture {
    pub fn keeping(cap: usize) -> Self {
        Self { cap, ..Self::default() }
    }

    pub fn withholding() -> Self {
        Self { withheld: true, ..Self::default() }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.size += bytes.len() as u64;
        self.hash.update(bytes);
        self.kept.extend_from_slice(bytes.get(..self.room()).unwrap_or(bytes));
    }

    /// How many more bytes it will keep.
    pub fn room(&self) -> usize {
        self.cap - self.kept.len()
    }

    pub fn digest(self) -> String {
        self.hash.finish()
    }

    pub fn finish(mut self, log: &Log) -> Content {
        if self.withheld {
            return Content::withheld(self.size);
        }
        let before = log.has_mask().then(|| self.kept.as_slice().into());
        // The hash of a short secret would give it away.
        let masked = log.mask(&mut self.kept);
        let sha256 = if masked { crate::digest(&self.kept) } else { self.hash.finish() };
        let truncated = self.size > self.kept.len() as u64;
        let (text, blob) = match str::from_utf8(&self.kept) {
            Ok("") => (None, None),
            Ok(text) if text.len() <= INLINE_CAP => (Some(text.to_owned()), None),
            _ if truncated => (None, log.store(&crate::digest(&self.kept), &self.kept)),
            _ => (None, log.store(&sha256, &self.kept)),
        };
        Content {
            size: self.size,
            sha256: Some(sha256),
            text,
            blob,
            truncated,
            masked,
            unmasked: before.filter(|_| masked),
        }
    }
}

/// Collects a long stream on disk as it passes, so that a crash leaves what came before it.
pub struct StreamCapture {
    log: Log,
    path: PathBuf,
    file: Option<File>,
    size: u64,
    hash: Hash,
    /// The hash of the kept part, once the stream has passed the cap.
    kept_hash: Option<Hash>,
    /// Under a mask, the line that has not ended yet.
    line: Vec<u8>,
    masked: bool,
    /// All that was kept, as it came, once a verifier has asked for that.
    unmasked: Option<Vec<u8>>,
    started: Instant,
    /// Milliseconds, and how many bytes had come by then.
    moments: Vec<(u128, u64)>,
}

impl StreamCapture {
    /// `label` names the file until it is finished, and must be unique until then.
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
        }
    }

    /// Its content will also have what the masks take out.
    pub fn for_a_verifier(self) -> Self {
        Self { unmasked: Some(Vec::new()), ..self }
    }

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
        // The longer the stream, the coarser its timing.
        let (now, step) = (self.started.elapsed().as_millis(), 20 + self.moments.len() as u128 / 50);
        match self.moments.last_mut() {
            Some((then, size)) if now < *then + step => *size = self.size,
            _ => self.moments.extend((!kept.is_empty()).then_some((now, self.size))),
        }
    }

    pub fn timing(&self) -> Content {
        let mut capture = Capture::keeping(usize::MAX);
        self.moments.iter().for_each(|(time, size)| capture.push(format!("{time} {size}\n").as_bytes()));
        capture.finish(&self.log)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.file {
            Some(file) => file,
            empty => empty.insert(self.log.reserve_for_a_blob().and_then(|()| File::create_new(&self.path))?),
        }
        .write_all(bytes)
    }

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
            self.log.note_write(fs::rename(&self.path, self.log.blob_path(&name)), 0).then_some(name)
        });
        let unmasked = self.unmasked.filter(|_| self.masked).map(Arc::from);
        Content {
            size: self.size,
            sha256: Some(sha256),
            text: None,
            blob,
            truncated,
            masked: self.masked,
            unmasked,
        }
    }
}
