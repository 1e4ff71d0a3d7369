//! AWS's binary stream of events, in which Bedrock streams a reply.
//!
//! A piece of Converse is `{KIND: DATA}`. A piece in a maker's own protocol travels as base64, in a `chunk`.

use aws_smithy_eventstream::frame::{read_message_from, write_message_to};
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::json::text_at;

pub(super) const CONTENT_TYPE: &str = "application/vnd.amazon.eventstream";

/// The length that the first message states, once that has come.
pub(super) fn length_of_first(bytes: &[u8]) -> Option<usize> {
    usize::try_from(u32::from_be_bytes(*bytes.first_chunk()?)).ok()
}

/// The piece in one whole message. `None` if it is damaged.
pub(super) fn read(bytes: &[u8]) -> Option<Value> {
    let message = read_message_from(bytes).ok()?;
    let kind = message.headers().iter().find(|header| header.name().as_str() == ":event-type");
    let kind = kind.and_then(|header| header.value().as_string().ok()).map_or("error", |kind| kind.as_str());
    let data: Value = serde_json::from_slice(message.payload()).ok()?;
    match kind {
        "chunk" => serde_json::from_slice(&STANDARD.decode(text_at(&data, "/bytes")?).ok()?).ok(),
        kind => Some(json!({ kind: data })),
    }
}

/// With `in_chunks`, the pieces are in a maker's own protocol.
pub(super) fn write(pieces: &[Value], in_chunks: bool) -> Vec<u8> {
    let mut stream = Vec::new();
    for piece in pieces {
        let chunk = json!({ "chunk": { "bytes": STANDARD.encode(piece.to_string()) } });
        for (kind, data) in (if in_chunks { &chunk } else { piece }).as_object().into_iter().flatten() {
            let headers =
                [(":message-type", "event"), (":event-type", kind), (":content-type", "application/json")];
            let headers =
                headers.map(|(name, text)| Header::new(name, HeaderValue::String(text.to_owned().into())));
            _ = write_message_to(&Message::new_from_parts(headers.into(), data.to_string()), &mut stream);
        }
    }
    stream
}
