//! Looks at a body piece by piece, for one that is too large, too slow or too odd to be read whole.

use hyper::HeaderMap;

use super::short_fields::ShortFields;
use crate::message::coding::{Decoder, PIECE, coding_of};

/// How much of one piece is shown again with the next, so that nothing hides in the cut between them.
const OVERLAP: usize = 512;

pub(crate) struct Sieve {
    /// With none, the bytes are looked at as they are.
    decoder: Option<Decoder>,
    fields: ShortFields,
    tail: Vec<u8>,
}

impl Sieve {
    pub fn new(headers: &HeaderMap) -> Self {
        let decoder = coding_of(headers).ok().flatten().and_then(|coding| Decoder::new(coding).ok());
        Self { decoder, fields: ShortFields::new(headers), tail: Vec::new() }
    }

    /// Shows `search` the next bytes, unpacked, and gives the fields that end in them.
    pub fn pass(
        &mut self,
        bytes: &[u8],
        is_last: bool,
        mut search: impl FnMut(&[u8]),
    ) -> Vec<(String, String)> {
        let mut fields = Vec::new();
        for piece in bytes.chunks(if self.decoder.is_some() { PIECE } else { usize::MAX }) {
            let unpacked = self.decoder.as_mut().and_then(|decoder| decoder.decode(piece).ok());
            let plain = unpacked.as_deref().unwrap_or(piece);
            self.fields.read(plain, &mut fields);
            self.tail.extend_from_slice(plain);
            search(&self.tail);
            self.tail = self.tail.split_off(self.tail.len().saturating_sub(OVERLAP));
        }
        if is_last {
            self.fields.end(&mut fields);
        }
        fields
    }
}
