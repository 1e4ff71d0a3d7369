//! A command to start in a host.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A command, with its whole environment.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spawn {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// With none, the three standard streams are pipes.
    pub terminal: Option<Terminal>,
    /// `USER[:GROUP]`, in place of the host's. `env` then gets its `HOME`, `USER` and `LOGNAME`, if it has none.
    pub user: Option<String>,
    /// Relative to the host's working folder.
    pub cwd: Option<PathBuf>,
}

/// The terminal that a command is given.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Terminal {
    pub rows: u16,
    pub columns: u16,
    /// Standard error is the terminal too, and not a pipe.
    pub takes_stderr: bool,
}
