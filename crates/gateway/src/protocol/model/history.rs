//! Stores a conversation once, though every call repeats all of it.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use evidence::{Attachment, Content, Keeper, digest};
use serde_json::Value;

use super::json::{CONVERSATION, items};
use crate::link::Supervisor;

/// Past this, the memory starts again, and the next call stores its conversation whole.
const MAX_REMEMBERED: usize = 1 << 16;

/// For the digest of each start of a conversation, the call that first had it.
#[derive(Default)]
pub(super) struct History(HashMap<String, u64>);

pub(super) struct Turn {
    pub continues: Option<u64>,
    pub kept: usize,
    pub messages: Vec<Content>,
    pub settings: Content,
    pub attachments: Vec<Attachment>,
}

impl History {
    pub fn add(&mut self, supervisor: &Supervisor, request: u64, mut body: Value) -> Turn {
        if self.0.len() > MAX_REMEMBERED {
            self.0.clear();
        }
        let conversation =
            body.as_object_mut().and_then(|body| CONVERSATION.iter().find_map(|key| body.shift_remove(*key)));
        let mut turn = Turn {
            continues: None,
            kept: 0,
            messages: Vec::new(),
            attachments: Vec::new(),
            settings: keep(supervisor, &body),
        };
        let mut so_far = String::new();
        for message in items(conversation.as_ref()) {
            so_far = digest((so_far + &message.to_string()).as_bytes());
            match *self.0.entry(so_far.clone()).or_insert(request) {
                earlier if earlier != request => (turn.continues, turn.kept) = (Some(earlier), turn.kept + 1),
                _ => {
                    let mut message = message.clone();
                    if !supervisor.withholds_conversation() {
                        detach(supervisor, &mut message, None, &mut turn.attachments);
                    }
                    turn.messages.push(keep(supervisor, &message));
                }
            }
        }
        turn
    }
}

fn keep(supervisor: &Supervisor, value: &Value) -> Content {
    let text = value.to_string();
    if supervisor.withholds_conversation() {
        Content::withheld(text.len() as u64)
    } else {
        supervisor.keep_whole(text.as_bytes())
    }
}

/// Moves each inline file into a blob of its own. `declared` is the media type beside a `data` field.
fn detach(supervisor: &Supervisor, value: &mut Value, declared: Option<&str>, found: &mut Vec<Attachment>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| detach(supervisor, item, None, found)),
        Value::Object(fields) => {
            let kind =
                ["media_type", "mimeType", "mime_type"].iter().find_map(|key| fields.get(*key)?.as_str());
            let kind =
                kind.filter(|_| fields.get("type").is_none_or(|kind| kind == "base64")).map(str::to_owned);
            for (key, inner) in fields {
                detach(supervisor, inner, kind.as_deref().filter(|_| key == "data"), found);
            }
        }
        Value::String(text) => {
            let in_url = || text.strip_prefix("data:")?.split_once(";base64,");
            let Some((kind, encoded)) = declared.map(|kind| (kind, text.as_str())).or_else(in_url) else {
                return;
            };
            let Ok(bytes) = STANDARD.decode(encoded) else { return };
            let attachment = Attachment {
                media_type: kind.chars().take(100).collect(),
                content: supervisor.keep_whole(&bytes),
            };
            if let Some(blob) = &attachment.content.blob {
                text.replace_range(text.len() - encoded.len().., &format!("proofrange-blob:{blob}"));
                found.push(attachment);
            }
        }
        _ => {}
    }
}
