//! Overwrites secrets in a stream with stars. The length stays, and so does any framing around them.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// What is percent-encoded of a secret that stands in a query.
pub(super) const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// A chunk that ends with this much of a secret's start is held until the next shows what follows.
/// Holding less would stall every message that happens to end with a secret's first letter.
const HOLD_FROM: usize = 4;

/// The forms in which a server is likely to send a secret back.
pub(crate) fn spellings(secret: &str) -> Vec<Vec<u8>> {
    let quoted = serde_json::Value::from(secret).to_string();
    let in_json = quoted.get(1..quoted.len() - 1).unwrap_or(secret);
    let in_url = utf8_percent_encode(secret, IN_QUERY).to_string();
    let mut all =
        vec![secret.to_owned(), in_json.to_owned(), in_json.replace('/', "\\/"), in_url, hex::encode(secret)];
    // Inside longer base64 it can start at three offsets. Letters shared with its neighbours are left off.
    for (offset, shared) in [(0, 0), (1, 2), (2, 3)] {
        let shifted = [&vec![0; offset], secret.as_bytes()].concat();
        for engine in [STANDARD_NO_PAD, URL_SAFE_NO_PAD] {
            let encoded = engine.encode(&shifted);
            all.extend(
                encoded.get(shared..encoded.len() - usize::from(shifted.len() % 3 != 0)).map(str::to_owned),
            );
        }
    }
    // With no NUL at either end, this is UTF-16 in both byte orders.
    all.push(Vec::from_iter(secret.chars().map(String::from)).join("\0"));
    all.sort();
    all.dedup();
    all.into_iter().map(String::into_bytes).collect()
}

#[derive(Clone)]
pub(crate) struct Masker {
    spellings: Arc<[Vec<u8>]>,
    /// The end of the stream so far, if it could be a secret's start.
    tail: Vec<u8>,
    /// How much of `tail` has already been given out.
    released: usize,
}

impl Masker {
    pub fn new(spellings: Arc<[Vec<u8>]>) -> Self {
        Self { spellings, tail: Vec::new(), released: 0 }
    }

    /// For something that is whole, such as a header. True if it held a secret.
    pub fn mask(&self, bytes: &mut [u8]) -> bool {
        let starts = |spelling: &Vec<u8>| {
            memchr::memmem::find_iter(bytes, spelling).map(|at| at..at + spelling.len()).collect::<Vec<_>>()
        };
        let found: Vec<_> = self.spellings.iter().flat_map(starts).collect();
        for range in &found {
            bytes.get_mut(range.clone()).unwrap_or_default().fill(b'*');
        }
        !found.is_empty()
    }

    /// Takes the next chunk, and gives what may be passed on now.
    pub fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        let mut bytes = [self.tail.as_slice(), chunk].concat();
        self.mask(&mut bytes);
        let overlap = |spelling: &Vec<u8>| {
            (1..spelling.len())
                .rev()
                .find(|length| spelling.get(..*length).is_some_and(|start| bytes.ends_with(start)))
        };
        let open = self.spellings.iter().filter_map(overlap).max().unwrap_or(0);
        let tail_starts = bytes.len() - open;
        let end = if open < HOLD_FROM { bytes.len() } else { tail_starts.max(self.released) };
        let ready = bytes.get(self.released..end).unwrap_or_default().to_vec();
        (self.tail, self.released) = (bytes.split_off(tail_starts), end - tail_starts);
        ready
    }

    /// Takes the next chunk of a stream that cannot be changed. `None` if it completes a secret, and
    /// otherwise whether it may have begun one.
    pub fn watch(&mut self, chunk: &[u8]) -> Option<bool> {
        if self.mask(&mut [self.tail.as_slice(), chunk].concat()) {
            return None;
        }
        self.push(chunk);
        Some(self.tail.len() >= HOLD_FROM)
    }

    /// What was held back, once the stream has ended.
    pub fn finish(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.tail).split_off(std::mem::take(&mut self.released))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "sk/sk/secret+0123456789";

    fn through(chunks: &[&[u8]]) -> String {
        let mut masker = Masker::new(spellings(SECRET).into());
        let mut out: Vec<u8> = chunks.iter().flat_map(|chunk| masker.push(chunk)).collect();
        out.extend(masker.finish());
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn no_cut_lets_more_than_a_secrets_first_letters_through() {
        let text = format!("a sk/sk/{SECRET}{SECRET} sk/sk/sec");
        let whole = through(&[text.as_bytes()]);
        assert_eq!(whole, format!("a sk/sk/{} sk/sk/sec", "*".repeat(2 * SECRET.len())));
        for (first, second) in (0..=text.len()).flat_map(|a| (a..=text.len()).map(move |b| (a, b))) {
            let bytes = text.as_bytes();
            let out = through(&[&bytes[..first], &bytes[first..second], &bytes[second..]]);
            let shown = out.bytes().zip(whole.bytes()).filter(|(a, b)| a != b).count();
            assert!(out.len() == text.len() && shown <= 2 * (HOLD_FROM - 1), "{out}");
        }
    }

    #[test]
    fn utf_16_is_masked_in_both_orders() {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let wide = Vec::from_iter(SECRET.encode_utf16().flat_map(order));
            assert_eq!(through(&[&wide]).trim_matches(['*', '\0']), "");
        }
    }

    #[test]
    fn base64_is_masked_at_every_offset_and_innocent_text_is_not_held() {
        for user in ["", "a", "ab", "abc"] {
            let encoded = STANDARD_NO_PAD.encode(format!("{user}:{SECRET}!"));
            assert!(through(&[encoded.as_bytes()]).matches('*').count() >= SECRET.len(), "{encoded}");
        }
        assert_eq!(Masker::new(spellings(SECRET).into()).push(b"ends with s"), b"ends with s");
    }
}
