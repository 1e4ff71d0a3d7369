//! Keeps the data of masked classes out of events.

use serde_json::Value;

use crate::event::Event;

/// The fields that hold what a host or a server chose, at any depth. The rest are the format's own words.
const FREE_TEXT: &[&str] = &[
    "arguments",
    "command",
    "detail",
    "error",
    "excerpt",
    "fix",
    "headers",
    "name",
    "parameters",
    "program",
    "recipients",
    "request_trailers",
    "risk",
    "target",
    "text",
    "trace",
    "trailers",
    "url",
];

pub trait Mask: Send + Sync {
    /// Overwrites masked data with stars, so that the length stays. True if there was any.
    fn overwrite(&self, bytes: &mut [u8]) -> bool;
    /// Some data cannot be told from other text, so all that the model reads and writes is left out.
    fn withholds_conversation(&self) -> bool;
}

pub(crate) fn masked(event: &Event, mask: &dyn Mask) -> Event {
    let mut event = event.clone();
    match &mut event {
        _ if !mask.withholds_conversation() => {}
        Event::ModelResponse { text, tool_calls, .. } => {
            text.clear();
            tool_calls.iter_mut().for_each(|call| call.arguments.clear());
        }
        Event::ApprovalRequest { packet, .. } => packet.trace.clear(),
        Event::RunAlert { excerpt, .. } => excerpt.clear(),
        _ => {}
    }
    let again = serde_json::to_value(event).and_then(|mut value| {
        walk(&mut value, false, mask);
        serde_json::from_value(value)
    });
    again.unwrap_or_else(|_| Event::RunGap {
        detail: "an event could not be masked, so it is left out".to_owned(),
    })
}

fn walk(value: &mut Value, is_free: bool, mask: &dyn Mask) {
    let mut bytes = match value {
        Value::Array(items) => return items.iter_mut().for_each(|item| walk(item, is_free, mask)),
        Value::Object(fields) => {
            let free = |key: &str| is_free || FREE_TEXT.contains(&key);
            return fields.iter_mut().for_each(|(key, inner)| walk(inner, free(key), mask));
        }
        Value::String(text) if is_free => text.clone().into_bytes(),
        Value::Number(number) if is_free => number.to_string().into_bytes(),
        _ => return,
    };
    if mask.overwrite(&mut bytes) {
        *value = String::from_utf8_lossy(&bytes).into();
    }
}
