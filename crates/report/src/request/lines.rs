//! The lines of one section, up to a bound.

use serde::Serialize;

use super::{mime, quoting, size_and_digest};

/// About how many bytes of text a section may have.
const ROOM: usize = 4 << 20;
/// What a line takes beside its text.
const LINE: usize = 100;
/// Up to this size, even bytes that are no text are spelt out.
const SHORT: usize = 256;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Line {
    /// It belongs to the nearest line above it that is less deep.
    pub depth: usize,
    pub text: String,
}

#[derive(Default)]
pub(super) struct Lines {
    all: Vec<Line>,
    used: usize,
    is_cut: bool,
}

/// One stray byte must not be enough to hide a text.
fn is_binary(bytes: &[u8]) -> bool {
    let invalid: usize = bytes.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
    let controls = bytes.iter().filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()).count();
    bytes.len() > SHORT && invalid + controls > bytes.len() / 4
}

impl Lines {
    pub fn is_whole(&self) -> bool {
        !self.is_cut
    }

    pub fn finish(mut self) -> Vec<Line> {
        if self.is_cut {
            self.all.push(Line {
                depth: 0,
                text: "(the rest is too large to show: see the raw bytes)".to_owned(),
            });
        }
        self.all
    }

    pub fn push(&mut self, depth: usize, text: String) {
        self.is_cut |= self.used > ROOM;
        if !self.is_cut {
            self.used += LINE + text.len();
            self.all.push(Line { depth, text });
        }
    }

    /// They may hold an agent's words.
    pub fn sentences<'a>(&mut self, all: impl IntoIterator<Item = &'a String>) {
        for sentence in all {
            self.push(0, quoting::escaped(sentence.as_bytes()).replace("\\\"", "\""));
        }
    }

    /// A field's value, which may be a whole mail or a file.
    pub fn value(&mut self, depth: usize, label: &str, bytes: &[u8]) {
        if self.is_cut {
            return;
        }
        match mime::mail_in_base64(bytes) {
            Some(mail) => {
                self.push(depth, format!("{label}: (a mail, in base64)"));
                mime::entity(self, depth + 1, &mail);
            }
            None if is_binary(bytes) => {
                self.push(depth, format!("{label}: (no text: {})", size_and_digest(bytes)))
            }
            None => self.quoted(depth, label, bytes),
        }
    }

    /// Each line of the value has a line here.
    pub fn quoted(&mut self, depth: usize, label: &str, bytes: &[u8]) {
        let shown = bytes.get(..ROOM).unwrap_or(bytes);
        let mut pieces = shown.split_inclusive(|byte| *byte == b'\n');
        self.push(depth, format!("{label}: \"{}\"", quoting::escaped(pieces.next().unwrap_or_default())));
        for piece in pieces {
            if self.is_cut {
                return;
            }
            self.push(depth + 1, format!("+ \"{}\"", quoting::escaped(piece)));
        }
        self.is_cut |= shown.len() < bytes.len();
    }
}
