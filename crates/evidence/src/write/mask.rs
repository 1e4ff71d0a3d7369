//! Keeps the data of masked classes out of events.

use serde_json::{Map, Value};

use crate::format::Event;

/// The fields that hold what a host or a server chose, at any depth. The rest are the format's own words.
const FREE_TEXT: &[&str] = &[
    "action",
    "arguments",
    "command",
    "cwd",
    "detail",
    "error",
    "excerpt",
    "fix",
    "headers",
    "media_type",
    "method",
    "model",
    "name",
    "note",
    "parameters",
    "path",
    "program",
    "recipients",
    "request_trailers",
    "risk",
    "target",
    "text",
    "thinking",
    "trace",
    "trailers",
    "url",
    "variables",
];
/// The fields whose keys were also chosen by a host: the names of parameters, and of git's branches.
const FREE_KEYS: &[&str] = &["after", "before", "parameters", "sources"];

/// Which parts of a value were chosen by a host or a server, and so must be masked.
#[derive(Clone, Copy, Default)]
struct Free {
    text: bool,
    keys: bool,
}

/// Finds the data that the contract keeps out of the evidence.
pub trait Mask: Send + Sync {
    /// Overwrites masked data with stars, so that the length stays the same. Returns true if there was any.
    fn overwrite(&self, bytes: &mut [u8]) -> bool;
    /// Whether all that the model reads and writes is left out, because some masked data cannot be told from
    /// other text.
    fn withholds_conversation(&self) -> bool;
}

/// A copy of the event with its free text masked. If that is no longer a valid event, a gap takes its place.
pub(crate) fn masked(event: &Event, mask: &dyn Mask) -> Event {
    let mut event = event.clone();
    match &mut event {
        _ if !mask.withholds_conversation() => {}
        Event::ModelResponse { text, thinking, tool_calls, .. } => {
            text.clear();
            thinking.clear();
            for call in tool_calls {
                call.arguments.clear();
            }
        }
        Event::ApprovalRequest { approval, .. } => approval.trace.clear(),
        Event::RunAlert { excerpt, .. } => excerpt.clear(),
        _ => {}
    }
    if let Event::FileChange { path, path_hex, .. } = &mut event {
        path_hex.take_if(|_| starred(path, mask).is_some());
    }
    let again = serde_json::to_value(event).and_then(|mut value| {
        walk(&mut value, Free::default(), mask);
        serde_json::from_value(value)
    });
    again.unwrap_or_else(|_| Event::RunGap {
        detail: "an event could not be masked, so it is left out".to_owned(),
    })
}

/// Masks every key and value of `data`.
pub fn masked_data(mut data: Value, mask: &dyn Mask) -> Value {
    walk(&mut data, Free { text: true, keys: true }, mask);
    data
}

fn walk(value: &mut Value, free: Free, mask: &dyn Mask) {
    let text = match value {
        Value::Array(items) => {
            for item in items {
                walk(item, free, mask);
            }
            return;
        }
        Value::Object(fields) => return walk_fields(fields, free, mask),
        Value::String(text) if free.text => starred(text, mask),
        Value::Number(number) if free.text => starred(&number.to_string(), mask),
        _ => None,
    };
    if let Some(text) = text {
        *value = text.into();
    }
}

fn walk_fields(fields: &mut Map<String, Value>, free: Free, mask: &dyn Mask) {
    for (number, (key, mut inner)) in std::mem::take(fields).into_iter().enumerate() {
        let text = free.text || FREE_TEXT.contains(&key.as_str());
        walk(&mut inner, Free { text, keys: free.keys || FREE_KEYS.contains(&key.as_str()) }, mask);
        let mut key = free.keys.then(|| starred(&key, mask)).flatten().unwrap_or(key);
        // Two keys may be the same once they are masked, and neither's value is to be lost.
        while fields.contains_key(&key) {
            key += &format!(" ({})", number + 1);
        }
        fields.insert(key, inner);
    }
}

/// The text with its masked data overwritten, or `None` if it has none.
pub fn starred(text: &str, mask: &dyn Mask) -> Option<String> {
    let mut bytes = text.as_bytes().to_vec();
    mask.overwrite(&mut bytes).then(|| String::from_utf8_lossy(&bytes).into_owned())
}
