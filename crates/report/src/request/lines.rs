//! The lines of one section, up to a bound.

use serde::Serialize;

use super::quoting;

/// About how many bytes of text a section may have.
const ROOM: usize = 4 << 20;
/// What a line takes beside its text.
const LINE: usize = 100;

/// One line of a section.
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

    /// Adds a line for each sentence. They are escaped, since they may hold an agent's words.
    pub fn sentences<'a>(&mut self, all: impl IntoIterator<Item = &'a String>) {
        for sentence in all {
            self.push(0, quoting::escaped(sentence.as_bytes()).replace("\\\"", "\""));
        }
    }

    /// Adds a value in quotes, with a line here for each of its own lines.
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
