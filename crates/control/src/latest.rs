//! Lists the runs that the state folder knows, by the time of their last event.

use std::time::SystemTime;

use evidence::Bundle;

use crate::home::{Home, entries};

/// The time of each run's last event, and its id. The newest is first.
pub fn latest_runs(home: &Home) -> Vec<(SystemTime, String)> {
    let mut all = Vec::new();
    for entry in entries(&home.runs()) {
        // A run has no events before it starts, or once its bundle has been moved.
        if let (Ok(time), Ok(id)) = (Bundle::at(entry.path()).last_written(), entry.file_name().into_string())
        {
            all.push((time, id));
        }
    }
    all.sort_by(|one, other| other.cmp(one));
    all
}
