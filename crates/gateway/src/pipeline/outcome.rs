//! Holds enough of a server's answer to read what became of the request.

use evidence::Headers;
use evidence::reading::{self, Body, Reading, Response, Says};
use policy::{Fields, Success};
use serde_json::Value;

use crate::message::coding;
use crate::message::headers::restored;

/// No error is longer. A read's answer is mostly no error, and is not worth much parsing.
const OF_A_READ: usize = 16 << 10;
/// For a write, and wherever `succeeds` is stated.
const OF_A_WRITE: usize = 1 << 20;

pub(crate) struct OutcomeReader {
    is_to_a_write: bool,
    success: Success,
    /// Of an event stream, only its end.
    bytes: Vec<u8>,
    room: usize,
    is_a_stream: bool,
    is_long: bool,
}

/// How an answer's body came to its end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Whole,
    ClientLeft,
    BrokenOff,
}

impl OutcomeReader {
    pub fn new(is_to_a_write: bool, success: Success) -> Self {
        let room = if is_to_a_write || success.is_stated() { OF_A_WRITE } else { OF_A_READ };
        Self { is_to_a_write, success, bytes: Vec::new(), room, is_a_stream: false, is_long: false }
    }

    pub fn head(&mut self, status: u16, headers: &Headers) {
        self.is_a_stream = reading::is_an_event_stream(headers);
        // Many servers send JSON as a page, which is their framework's default.
        let is_worth_reading = self.is_to_a_write
            || self.success.is_stated()
            || reading::could_hold_an_error(headers)
            || reading::is_a_page(headers);
        self.is_long = status == 101 || !is_worth_reading;
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if self.is_a_stream {
            self.bytes.extend_from_slice(bytes);
            if self.bytes.len() > 2 * OF_A_READ {
                self.bytes.drain(..self.bytes.len() - OF_A_READ);
            }
        } else if self.is_long || self.bytes.len() + bytes.len() > self.room {
            (self.bytes, self.is_long) = (Vec::new(), true);
        } else {
            self.bytes.extend_from_slice(bytes);
        }
    }

    pub fn of_raw_stream(&self) -> Reading {
        Reading::of_raw_stream(&self.bytes)
    }

    pub fn read(&self, status: u16, headers: &Headers, trailers: &Headers, end: End) -> Reading {
        let is_packed = headers.iter().any(|(name, _)| name == "content-encoding");
        let unpacked = is_packed.then(|| coding::unpacked(&restored(headers), &self.bytes).ok());
        let plain = unpacked.as_ref().map_or(Some(&self.bytes[..]), Option::as_deref);
        let body = match (end, plain) {
            (End::BrokenOff, _) => Body::BrokenOff,
            _ if self.is_long => Body::Long,
            (End::Whole, Some(bytes)) => Body::Read(bytes),
            (End::ClientLeft, Some(bytes)) if self.is_a_stream && !self.is_to_a_write => Body::Read(bytes),
            _ => Body::Unread,
        };
        if !self.success.is_stated() {
            return Response { is_to_a_write: self.is_to_a_write, status, headers, trailers, body }.read();
        }
        Reading::of_status(status).unwrap_or_else(|| match body {
            Body::Read([]) => as_stated(&self.success, Some(&Value::Null)),
            Body::Read(bytes) => {
                as_stated(&self.success, contract::lenient_json(&String::from_utf8_lossy(bytes)).as_ref())
            }
            Body::Long => {
                Reading::new(Says::Unknown, "the reply is longer than the 1 MiB that `succeeds` reads")
            }
            Body::Unread | Body::BrokenOff => {
                Reading::new(Says::Unknown, "its reply was not read to the end")
            }
        })
    }
}

/// Judges an answer's data by a rule's `succeeds`, which takes the place of the usual error bodies.
pub(crate) fn as_stated(success: &Success, data: Option<&Value>) -> Reading {
    let values = match data {
        None => return Reading::new(Says::Unknown, "the reply is not JSON, so `succeeds` cannot be judged"),
        Some(Value::Object(fields)) => fields.clone().into_iter().collect(),
        Some(other) => vec![(String::new(), other.clone())],
    };
    match success.unmet(&Fields { values, are_partial: false }) {
        Some(why) => Reading::new(Says::Failed, format!("the reply fails `succeeds`: {why}")),
        None => Reading::SUCCEEDED,
    }
}

#[test]
fn an_error_in_json_is_read_under_another_type_unless_it_is_a_download() {
    for (kind, is_to_a_write, says) in [
        ("text/html", true, Says::Refused),
        ("text/html", false, Says::Refused),
        ("application/octet-stream", true, Says::Refused),
        ("application/octet-stream", false, Says::Succeeded),
    ] {
        let (mut reader, headers) = (
            OutcomeReader::new(is_to_a_write, Success::default()),
            vec![("content-type".into(), kind.into())],
        );
        reader.head(200, &headers);
        reader.push(br#"{"ok": false}"#);
        assert_eq!(reader.read(200, &headers, &Headers::new(), End::Whole).says, says, "{kind}");
    }
}
