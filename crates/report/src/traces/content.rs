//! Messages in the form that the conventions give `gen_ai.input.messages` and its kin.

use serde_json::{Value, json};

use crate::text::excerpt;
use crate::transcript::{Message, Part, Role};

const MAX_PART: usize = 32 << 10;

pub(super) fn text(text: &str) -> Value {
    json!({ "type": "text", "content": excerpt(text, MAX_PART) })
}

fn part(part: &Part) -> Value {
    match part {
        Part::Text(own) => text(own),
        Part::Thinking(own) => json!({ "type": "reasoning", "content": excerpt(own, MAX_PART) }),
        Part::Call(call) => {
            let whole = call.arguments.to_string();
            let arguments = if whole.len() > MAX_PART {
                excerpt(&whole, MAX_PART).into()
            } else {
                call.arguments.clone()
            };
            json!({ "type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments })
        }
        Part::Result(own) => {
            json!({ "type": "tool_call_response", "id": own.id, "response": excerpt(&own.text(), MAX_PART) })
        }
        Part::File(blob) => text(&format!("[a file, which the bundle has as blobs/{blob}]")),
    }
}

pub(super) fn message(message: &Message) -> Value {
    let role = match message.role {
        Role::System => "system",
        Role::Model => "assistant",
        Role::User if message.results().next().is_none() => "user",
        Role::User | Role::Tool => "tool",
    };
    json!({ "role": role, "parts": Vec::from_iter(message.parts.iter().map(part)) })
}

/// The bundle has no reason for the reply's end, so it is told by what the reply holds.
pub(super) fn reply(reply: &Message) -> Value {
    let reason = if reply.calls().next().is_some() { "tool_call" } else { "stop" };
    json!([{ "role": "assistant", "parts": Vec::from_iter(reply.parts.iter().map(part)), "finish_reason": reason }])
}
