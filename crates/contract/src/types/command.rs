//! A command, as a contract writes it.

use serde::{Deserialize, Serialize};

/// A command for a host or for the operator's machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Command {
    /// A program and its arguments.
    Words(Vec<String>),
    /// One line for `/bin/sh`.
    Shell(String),
}

impl Command {
    /// The program and its arguments. The shell is named by its path, so that no `sh` on the PATH can stand
    /// in for it.
    pub fn argv(&self) -> Vec<String> {
        match self {
            Self::Words(words) => words.clone(),
            Self::Shell(script) => vec!["/bin/sh".to_owned(), "-c".to_owned(), script.clone()],
        }
    }
}
