//! Searches a compressed body for secrets, and leaves its bytes as they are. A stored file keeps its
//! checksum that way, and a range of one stays a range.

use std::io;

use evidence::coding::Coding;

use super::mask::Masker;
use crate::message::coding::{Decoder, PIECE};

/// No secret's start compresses this badly.
const MAX_HELD: usize = 1 << 20;

pub(super) struct Watch {
    /// `None` once a range has turned out not to unpack by itself.
    decoder: Option<Decoder>,
    masker: Masker,
    is_a_range: bool,
    /// The bytes that unpack to what may be a secret's start.
    held: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Stop {
    #[error("the compressed response holds a secret, so the rest of it was withheld")]
    Secret,
    #[error("the response cannot be unpacked to be searched for secrets: {0}")]
    Broken(#[from] io::Error),
}

impl Watch {
    pub fn new(coding: Coding, masker: Masker, is_a_range: bool) -> io::Result<Self> {
        Ok(Self { decoder: Some(Decoder::new(coding)?), masker, is_a_range, held: Vec::new() })
    }

    /// Takes the next bytes, and gives those that may be passed on now.
    pub fn push(&mut self, bytes: &[u8]) -> Result<Vec<u8>, Stop> {
        let mut ready = Vec::new();
        for piece in bytes.chunks(PIECE) {
            let may_begin_one = match self.decoder.as_mut().map(|decoder| decoder.decode(piece)) {
                Some(Ok(plain)) => self.masker.watch(&plain).ok_or(Stop::Secret)?,
                Some(Err(error)) if !self.is_a_range => return Err(error.into()),
                _ => {
                    self.decoder = None;
                    false
                }
            };
            self.held.extend_from_slice(piece);
            if !may_begin_one || self.held.len() > MAX_HELD {
                ready.append(&mut self.held);
            }
        }
        Ok(ready)
    }

    /// What was held back, once the body has ended.
    pub fn finish(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    const SECRET: &str = "dummy-secret-0123456789";

    /// What got through a byte at a time, and whether that was all.
    fn through(packed: &[u8], is_a_range: bool) -> (Vec<u8>, bool) {
        let masker = Masker::new(crate::credentials::mask::spellings(SECRET).into());
        let (mut watch, mut passed) = (Watch::new(Coding::Gzip, masker, is_a_range).unwrap(), Vec::new());
        for byte in packed.chunks(1) {
            let Ok(ready) = watch.push(byte) else { return (passed, false) };
            passed.extend(ready);
        }
        ([passed, watch.finish()].concat(), true)
    }

    fn stored(text: &str) -> Vec<u8> {
        let mut packed = Vec::new();
        flate2::read::GzEncoder::new(text.as_bytes(), flate2::Compression::none())
            .read_to_end(&mut packed)
            .unwrap();
        packed
    }

    #[test]
    fn a_file_and_its_ranges_pass_as_they_are_and_a_secret_does_not() {
        let file = stored("it ends as a secret starts: dummy-sec");
        for (part, is_a_range) in [(&file[..], false), (&file[..20], true), (&file[20..], true)] {
            assert_eq!(through(part, is_a_range), (part.to_vec(), true));
        }
        assert!(!through(&file[20..], false).1);
        let (passed, is_whole) = through(&stored(&format!("got {SECRET}.")), false);
        assert!(!is_whole && passed.ends_with(b"got dum"), "{passed:?}");
    }
}
