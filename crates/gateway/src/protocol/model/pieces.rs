//! Cuts a reply into its pieces of JSON as it passes: one for a whole reply, or one for each event.

use std::borrow::Cow;
use std::sync::LazyLock;

use evidence::event_stream::Line;
use regex::bytes::Regex;
use serde_json::Value;

use super::aws_events;
use super::json::items;
use crate::message::body::MAX_BODY;

/// No string in JSON can hold this, since its quotes would be escaped there.
static NULL_USAGE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#",\s*"usage"\s*:\s*null"#).ok());

#[derive(Default)]
pub(super) struct Pieces {
    /// What `include_usage` adds to a stream is not passed on.
    hides_usage: bool,
    pub has_aws_events: bool,
    /// `None` until the first byte that is not white space.
    is_whole: Option<bool>,
    /// The line, or the whole reply, as far as it has come.
    unread: Vec<u8>,
    /// That was too long to hold, and the rest of it passes unread.
    is_skipping: bool,
    /// The last line was taken out, and the blank line that ends its event goes with it.
    hid_a_line: bool,
    pub missed_some: bool,
}

impl Pieces {
    pub fn new(hides_usage: bool) -> Self {
        Self { hides_usage, ..Self::default() }
    }

    pub fn held(&self) -> usize {
        self.unread.len()
    }

    /// Gives `read` each piece that these bytes complete, and returns what the client may have by now.
    pub fn push<'a>(&mut self, bytes: &'a [u8], mut read: impl FnMut(&Value)) -> Cow<'a, [u8]> {
        if self.has_aws_events {
            self.push_aws_events(bytes, read);
            return bytes.into();
        }
        let starts_json = || bytes.trim_ascii_start().first().map(|first| b"{[".contains(first));
        self.is_whole = self.is_whole.or_else(starts_json);
        let mut ready = Vec::new();
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.unread.extend_from_slice(part);
            self.is_skipping |= self.unread.len() > MAX_BODY;
            let ends_a_line = self.is_whole != Some(true) && part.ends_with(b"\n");
            if self.is_skipping {
                ready.extend(std::mem::take(&mut self.unread));
                (self.missed_some, self.is_skipping) = (true, !ends_a_line);
            } else if ends_a_line {
                ready.extend(self.line(&mut read));
            }
        }
        if self.hides_usage { ready.into() } else { bytes.into() }
    }

    fn push_aws_events(&mut self, bytes: &[u8], mut read: impl FnMut(&Value)) {
        self.unread.extend_from_slice(if self.is_skipping { &[] } else { bytes });
        let mut rest = self.unread.as_slice();
        while let Some(length) = aws_events::length_of_first(rest).filter(|_| !self.is_skipping) {
            match rest.split_at_checked(length) {
                Some((whole, more)) if let Some(piece) = aws_events::read(whole) => {
                    read(&piece);
                    rest = more;
                }
                None if length <= MAX_BODY => break,
                // After a damaged message, nothing says where the next one starts.
                _ => (self.missed_some, self.is_skipping, rest) = (true, true, &[]),
            }
        }
        self.unread.drain(..self.unread.len() - rest.len());
    }

    /// Reads what is left, and returns what the client has not had of it.
    pub fn finish(&mut self, mut read: impl FnMut(&Value)) -> Vec<u8> {
        let rest = if self.is_whole == Some(true) && !self.unread.is_empty() {
            match serde_json::from_slice(&self.unread) {
                Ok(whole) => items(Some(&whole)).iter().for_each(read),
                Err(_) => self.missed_some = true,
            }
            std::mem::take(&mut self.unread)
        } else {
            self.line(&mut read)
        };
        if self.hides_usage { rest } else { Vec::new() }
    }

    fn line(&mut self, read: &mut impl FnMut(&Value)) -> Vec<u8> {
        let line = std::mem::take(&mut self.unread);
        if std::mem::take(&mut self.hid_a_line) && line.trim_ascii().is_empty() {
            return Vec::new();
        }
        let piece = str::from_utf8(&line)
            .ok()
            .and_then(Line::data)
            .and_then(|data| serde_json::from_str::<Value>(data).ok());
        let Some(piece) = piece else { return line };
        read(&piece);
        match (piece.get("usage").filter(|_| self.hides_usage), &*NULL_USAGE) {
            (Some(Value::Null), Some(null)) => null.replace(&line, b"").into_owned(),
            (Some(_), _) if items(piece.get("choices")).is_empty() && piece.get("error").is_none() => {
                self.hid_a_line = true;
                Vec::new()
            }
            _ => line,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What the client gets and how many pieces were read, with `body` cut at seeded places.
    fn through(body: &str, hides_usage: bool, seed: u64) -> (String, usize) {
        let (mut pieces, mut passed, mut count) = (Pieces::new(hides_usage), Vec::new(), 0);
        for part in body.as_bytes().chunks(fastrand::Rng::with_seed(seed).usize(1..40)) {
            passed.extend_from_slice(&pieces.push(part, |_| count += 1));
        }
        passed.extend(pieces.finish(|_| count += 1));
        (String::from_utf8(passed).unwrap(), count)
    }

    #[test]
    fn only_what_the_gateway_asked_for_is_taken_out_wherever_the_stream_is_cut() {
        let words = r#"data: {"choices": [{"text": "é, \"usage\": null", "logprob": -1.10}]"#;
        let error = r#"data: {"error": "full", "usage": {}}"#;
        for seed in 0..50 {
            let end = if seed % 2 == 0 { "\n\n" } else { "\r\n\r\n" };
            let count = format!(r#"data: {{"choices": [], "usage": {{}}}}{end}"#);
            let sent = format!(r#": ping{end}{words}, "usage": null}}{end}{count}{error}{end}data: [DONE]"#);
            assert_eq!(through(&sent, false, seed), (sent.clone(), 3));
            assert_eq!(
                through(&sent, true, seed),
                (format!(": ping{end}{words}}}{end}{error}{end}data: [DONE]"), 3)
            );
        }
    }

    #[test]
    fn aws_events_are_read_wherever_they_are_cut_and_a_damaged_one_counts_as_missed() {
        let sent = [serde_json::json!({ "metadata": { "a": 1 } }), serde_json::json!({ "messageStop": {} })];
        for (step, in_chunks) in (1..60).zip([false, true].into_iter().cycle()) {
            let (mut pieces, mut heard) = (Pieces { has_aws_events: true, ..Pieces::default() }, Vec::new());
            for part in aws_events::write(&sent, in_chunks).chunks(step) {
                assert_eq!(&*pieces.push(part, |piece| heard.push(piece.clone())), part);
            }
            assert_eq!((heard.as_slice(), pieces.missed_some, pieces.held()), (sent.as_slice(), false, 0));
            pieces.push(&[0; 20], |_| panic!("it is no event"));
            assert!(pieces.missed_some);
        }
    }

    #[test]
    fn a_whole_reply_passes_as_it_is() {
        let body = "\n[{\n\"usage\": {}\n},\n{}]\n";
        for hides_usage in [false, true] {
            assert_eq!(through(body, hides_usage, 1), (body.to_owned(), 2));
        }
    }

    #[test]
    fn a_line_that_is_too_long_passes_unread_and_the_next_is_read() {
        let (mut pieces, mut count) = (Pieces::new(true), 0);
        assert_eq!(pieces.push(&vec![b'x'; MAX_BODY + 1], |_| count += 1).len(), MAX_BODY + 1);
        assert_eq!(&*pieces.push(b"data: {}\ndata: {}\n", |_| count += 1), b"data: {}\ndata: {}\n");
        assert_eq!((count, pieces.missed_some, pieces.held()), (1, true, 0));
    }
}
