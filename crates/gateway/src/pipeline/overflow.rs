//! Keeps what a response from the outside has beyond the part that its event holds, so that it can be replayed.

use crate::link::Supervisor;

/// A response is held up while each part is written, so no more than one is ever in memory.
const PART: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Overflow {
    waiting: Vec<u8>,
    blobs: Vec<String>,
}

impl Overflow {
    /// `None` once a part has found no room, after which the rest would be of no use.
    pub fn push(mut self, bytes: &[u8], supervisor: &Supervisor) -> Option<Self> {
        self.waiting.extend_from_slice(bytes);
        // Parts of one size make the same blobs of a file that is fetched twice.
        while self.waiting.len() >= PART {
            let later = self.waiting.split_off(PART);
            self.blobs.push(supervisor.store_part(std::mem::replace(&mut self.waiting, later))?);
        }
        Some(self)
    }

    pub fn finish(mut self, supervisor: &Supervisor) -> Option<Vec<String>> {
        if !self.waiting.is_empty() {
            self.blobs.push(supervisor.store_part(self.waiting)?);
        }
        Some(self.blobs)
    }
}
