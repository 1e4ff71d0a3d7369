//! Stores a conversation once, though every call repeats all of it.

use std::collections::HashMap;

use evidence::{Content, Log, digest};
use serde_json::Value;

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
}

impl History {
    pub fn add(&mut self, log: &Log, request: u64, mut body: Value) -> Turn {
        if self.0.len() > MAX_REMEMBERED {
            self.0.clear();
        }
        let conversation = body
            .as_object_mut()
            .and_then(|body| super::CONVERSATION.iter().find_map(|key| body.shift_remove(*key)));
        let mut turn = Turn {
            continues: None,
            kept: 0,
            messages: Vec::new(),
            settings: log.keep(body.to_string().as_bytes()),
        };
        let mut so_far = String::new();
        for message in super::items(conversation.as_ref()).iter().map(Value::to_string) {
            so_far = digest((so_far + &message).as_bytes());
            match *self.0.entry(so_far.clone()).or_insert(request) {
                earlier if earlier != request => (turn.continues, turn.kept) = (Some(earlier), turn.kept + 1),
                _ => turn.messages.push(log.keep(message.as_bytes())),
            }
        }
        turn
    }
}
