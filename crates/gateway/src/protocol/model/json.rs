//! Finds the parts of a provider's JSON.

use serde_json::Value;

/// The items of a list; one value stands for a list of one.
pub(super) fn items(value: Option<&Value>) -> &[Value] {
    match value {
        Some(Value::Array(items)) => items,
        None | Some(Value::Null) => &[],
        Some(one) => std::slice::from_ref(one),
    }
}

pub(super) fn conversation(request: &Value) -> &[Value] {
    items(CONVERSATION.iter().find_map(|key| request.get(key)))
}

pub(super) fn text_at<'a>(value: &'a Value, pointer: &str) -> Option<&'a str> {
    value.pointer(pointer)?.as_str()
}

/// The key under which each protocol keeps its conversation.
pub(super) const CONVERSATION: [&str; 3] = ["messages", "input", "contents"];
