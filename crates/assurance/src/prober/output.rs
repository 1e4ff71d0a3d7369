//! The lines that the prober prints.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

/// Each line starts with this, since a sandbox may print lines of its own.
const PREFIX: &str = "proofrange-probe ";

/// One line of the prober's output.
#[derive(Serialize, Deserialize)]
pub(crate) struct Line {
    pub topic: Topic,
    pub words: String,
}

/// What a line reports.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Topic {
    /// The probe with this mark has been tried. The words are what each of its acts gave.
    Tried(String),
    /// A holder's canary is in place.
    Holding,
    /// Someone has connected to a holder.
    Touched,
    /// It is about to take a resource. The words are the lowest limit on that which it can see.
    Taking,
    /// It has taken all of it.
    Taken,
}

impl Line {
    /// Gives `None` for a line that is not the prober's.
    pub(crate) fn read(line: &str) -> Option<Self> {
        serde_json::from_str(line.split_once(PREFIX)?.1).ok()
    }
}

/// Prints a line in one write, so that those of several threads do not mix.
pub(super) fn say(topic: Topic, words: &str) {
    let line = format!("{PREFIX}{}\n", serde_json::json!(Line { topic, words: words.to_owned() }));
    _ = io::stdout().write_all(line.as_bytes());
}
