//! A `RUN`, as whoever runs it gets it.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Runs a step in a host, and gives the id of that run. It fails unless the command exits 0.
pub type Runner<'a> = &'a dyn Fn(&Step) -> io::Result<String>;

/// One command of a build.
#[derive(Serialize, Deserialize)]
pub struct Step {
    /// The file, the line and the start of the instruction.
    pub label: String,
    /// The key of the kept image to run. Its settings have the command, the user, the variables and the folder.
    pub image: String,
    /// Folders whose content is not to be kept.
    pub scratch: Vec<String>,
    pub has_no_network: bool,
    /// The free path to which the host's changes are to be moved.
    pub layer: PathBuf,
    /// The folder in which its bundle is to be.
    pub bundles: PathBuf,
}
