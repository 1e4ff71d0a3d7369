//! Clears away the bundle of a run that was killed before its first event.

use std::fs;

use crate::format::{BLOBS, CONTRACT, EVENTS, RESERVE};
use crate::read::Bundle;

impl Bundle {
    /// Empties the folder if its writer was killed before the first event. Returns true if the folder is
    /// empty now.
    pub fn clear_if_unstarted(&self) -> bool {
        let has_no_event =
            self.open(EVENTS).and_then(|file| file.metadata()).is_ok_and(|file| file.len() == 0);
        if has_no_event && !self.is_sealed() {
            _ = fs::remove_dir(self.folder().join(BLOBS));
            // The events go last, so that a later call can finish what a killed one began.
            for name in [RESERVE, CONTRACT, EVENTS] {
                _ = fs::remove_file(self.folder().join(name));
            }
        }
        fs::read_dir(self.folder()).is_ok_and(|mut entries| entries.next().is_none())
    }
}
