//! How a contract is to be run.

use std::path::PathBuf;
use std::sync::mpsc::Sender;

use crate::mode::Mode;
use crate::notice::Notice;
use crate::snapshot::Snapshot;
use crate::terminal::review::Reviewer;

/// All that a run needs beside its contract and the state folder.
pub struct RunSpec {
    pub id: String,
    pub mode: Mode,
    /// The bundle's folder, if not the usual one.
    pub out: Option<PathBuf>,
    /// With no contract file, the flags that a later run carries on.
    pub flags: Vec<String>,
    /// What its hosts start from.
    pub snapshot: Option<Snapshot>,
    /// The name under which its hosts are saved, if its agent exits 0.
    pub save_as: Option<String>,
    pub streams: Streams,
    pub notices: Sender<Notice>,
    /// For answers at the terminal.
    pub reviewer: Option<Reviewer>,
}

impl RunSpec {
    /// A plain run, whose notices nobody hears.
    pub fn new(id: &str, streams: Streams) -> Self {
        let (mode, notices) = (Mode::Plain { from: None }, std::sync::mpsc::channel().0);
        Self {
            id: id.to_owned(),
            mode,
            out: None,
            flags: Vec::new(),
            snapshot: None,
            save_as: None,
            streams,
            notices,
            reviewer: None,
        }
    }
}

/// Which of this process's standard streams the agent gets. Its output is recorded in every case.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Streams {
    All,
    /// Its standard output goes to standard error, which leaves ours free for data.
    NotStdout,
    OutputOnly,
    /// It has no input, and all that it prints goes to standard error.
    ErrorsOnly,
    None,
}
