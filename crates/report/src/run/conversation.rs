//! What the model was sent, and what it answered, in any provider's protocol.

use std::collections::HashSet;

use evidence::{Bundle, Content, Event, Record, digest};
use serde_json::Value;

use crate::page::picture;
use crate::text::excerpt;

const MAX_MESSAGE: usize = 20_000;
const MAX_TEXT: usize = 4 << 20;
pub(super) const MAX_PICTURES: usize = 24 << 20;
const MAX_MESSAGES: usize = 2000;
/// A longer message starts folded.
const AT_A_GLANCE: usize = 700;
const PROMPTS: [&str; 4] = ["system", "instructions", "systemInstruction", "system_instruction"];
/// Claude Code starts its prompt with this line, which differs in every call.
const CHECKSUM: &str = "x-anthropic-billing-header: cc_version=";
/// They say how a part is sent, and not what it says.
const FRAMING: [&str; 12] = [
    "type",
    "role",
    "id",
    "tool_use_id",
    "tool_call_id",
    "call_id",
    "cache_control",
    "source",
    "image_url",
    "inlineData",
    "inline_data",
    "status",
];

/// These hold a tool's own data, in which every name and value counts.
const DATA: [&str; 7] = ["response", "args", "input", "arguments", "output", "json", "structuredContent"];

pub(crate) struct Message {
    pub seq: u64,
    /// `system`, `user`, `tool` or `model`.
    pub role: &'static str,
    pub text: String,
    pub pictures: Vec<String>,
}

impl Message {
    pub fn is_long(&self) -> bool {
        self.text.len() > AT_A_GLANCE
    }

    pub fn start(&self) -> String {
        crate::text::brief(&self.text.split_whitespace().take(30).collect::<Vec<_>>().join(" "), 140)
    }
}

#[derive(Default)]
pub(crate) struct Conversation {
    pub messages: Vec<Message>,
    pub is_cut: bool,
    text: usize,
    pictures: usize,
    prompt: String,
    /// Each message's place and words. A client that moves a mark for the cache sends an old one as new.
    shown: HashSet<(usize, String)>,
}

fn texts(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::String(text) if !text.is_empty() => found.push(text.clone()),
        Value::Array(items) => {
            for item in items {
                texts(item, found);
            }
        }
        Value::Object(fields) => {
            for (key, inner) in fields.iter().filter(|(key, _)| !FRAMING.contains(&key.as_str())) {
                match inner {
                    Value::Object(_) if DATA.contains(&key.as_str()) => found.push(data_as_text(inner)),
                    Value::Object(_) if key == "content" && inner.get("type").is_none() => {
                        found.push(data_as_text(inner))
                    }
                    _ => texts(inner, found),
                }
            }
        }
        _ => {}
    }
}

/// Every field and value, unless it only wraps one text.
fn data_as_text(data: &Value) -> String {
    match data.as_object().map(|fields| Vec::from_iter(fields.iter())).as_deref() {
        Some([(key, Value::String(text))]) if ["output", "result", "content"].contains(&key.as_str()) => {
            text.clone()
        }
        _ => format!("{data:#}"),
    }
}

fn text_of(value: &Value) -> String {
    let mut found = Vec::new();
    texts(value, &mut found);
    found.join("\n")
}

fn role(message: &Value) -> &'static str {
    let field = |key| message.get(key).and_then(Value::as_str).unwrap_or_default();
    let has_a_result =
        message.pointer("/content/0/tool_use_id").or(message.pointer("/parts/0/functionResponse")).is_some();
    match (field("role"), field("type")) {
        ("assistant" | "model", _) | (_, "reasoning") => "model",
        (_, kind) if kind.ends_with("_call") => "model",
        (role, kind) if role == "tool" || kind.ends_with("_output") || has_a_result => "tool",
        ("system" | "developer", _) | (_, "additional_tools") => "system",
        _ => "user",
    }
}

impl Conversation {
    fn push(&mut self, seq: u64, role: &'static str, text: &str, pictures: Vec<String>) {
        let text = excerpt(text, MAX_MESSAGE);
        self.text += text.len();
        self.messages.extend((!text.is_empty() || !pictures.is_empty()).then_some(Message {
            seq,
            role,
            text,
            pictures,
        }));
    }

    pub fn add(&mut self, bundle: &Bundle, Record { seq, event, .. }: &Record) {
        let read = |content: &Content| {
            bundle.read(content).unwrap_or_else(|_| b"\"[This is not in the evidence.]\"".to_vec())
        };
        let data = |bytes: &[u8]| {
            serde_json::from_slice::<Value>(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into())
        };
        match event {
            Event::ModelRequest { .. } | Event::ModelResponse { .. }
                if self.text > MAX_TEXT || self.messages.len() > MAX_MESSAGES =>
            {
                self.is_cut = true
            }
            Event::ModelRequest { settings, kept, messages, attachments, .. } => {
                let settings = data(&read(settings));
                let prompt = PROMPTS
                    .iter()
                    .find_map(|key| settings.get(key).or_else(|| settings.get("request")?.get(key)))
                    .map(text_of)
                    .unwrap_or_default();
                let prompt =
                    prompt.lines().filter(|line| !line.starts_with(CHECKSUM)).collect::<Vec<_>>().join("\n");
                if prompt != self.prompt {
                    self.push(*seq, "system", &prompt, Vec::new());
                    self.prompt = prompt;
                }
                for (message, place) in messages.iter().map(|content| data(&read(content))).zip(*kept..) {
                    let (whole, text) = (message.to_string(), text_of(&message));
                    let own = attachments
                        .iter()
                        .filter(|one| one.content.blob.as_ref().is_some_and(|blob| whole.contains(blob)));
                    let blobs: String = own.clone().filter_map(|one| one.content.blob.as_deref()).collect();
                    if !self.shown.insert((place, digest(format!("{blobs} {text}").as_bytes()))) {
                        continue;
                    }
                    let mut pictures = Vec::new();
                    for attachment in own {
                        self.pictures = self.pictures.saturating_add(attachment.content.size as usize);
                        self.is_cut |= self.pictures > MAX_PICTURES;
                        pictures.extend(
                            (self.pictures <= MAX_PICTURES)
                                .then(|| picture(&read(&attachment.content)))
                                .flatten(),
                        );
                    }
                    // The model's own words come back with the next call, and are shown where it said them.
                    let is_an_echo = role(&message) == "model"
                        && self.messages.iter().any(|earlier| earlier.role == "model");
                    (!is_an_echo).then(|| self.push(*seq, role(&message), &text, pictures));
                }
            }
            Event::ModelResponse { text, tool_calls, .. } => {
                let calls = tool_calls.iter().map(|call| format!("\n→ {} {}", call.name, call.arguments));
                self.push(*seq, "model", format!("{text}{}", calls.collect::<String>()).trim(), Vec::new());
            }
            _ => {}
        }
    }
}
