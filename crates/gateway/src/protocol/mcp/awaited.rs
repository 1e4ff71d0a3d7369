//! Calls whose results will come in another exchange: on a resumed stream, or as a task's.

use std::collections::VecDeque;
use std::sync::Mutex;

use policy::{Success, ToolAsk};
use serde_json::Value;

use crate::sync::lock;

/// Past this many bytes of them the oldest is forgotten, and so never counts as having succeeded.
const MAX_BYTES: usize = 16 << 20;
const LEAST_BYTES: usize = 4096;

pub(super) struct Call {
    /// The `seq` of its request.
    pub request: u64,
    pub ask: ToolAsk,
    pub arguments: Value,
    pub wanted: Wanted,
}

/// What a call's result is judged by.
pub(crate) struct Wanted {
    pub is_a_write: bool,
    pub success: Success,
}

#[derive(Default)]
pub(super) struct Awaited(Mutex<VecDeque<(String, usize, Call)>>);

impl Awaited {
    pub fn add(&self, key: String, call: Call) {
        let (size, mut all) = (call.arguments.to_string().len().max(LEAST_BYTES), lock(&self.0));
        all.push_back((key, size, call));
        let mut total: usize = all.iter().map(|(_, size, _)| size).sum();
        while let Some((_, size, _)) = all.pop_front_if(|_| total > MAX_BYTES) {
            total -= size;
        }
    }

    pub fn take(&self, key: &str) -> Option<Call> {
        let mut all = lock(&self.0);
        let at = all.iter().rposition(|(own, ..)| own == key)?;
        all.remove(at).map(|(.., call)| call)
    }
}
