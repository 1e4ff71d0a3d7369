//! How a host on an image differs from the usual one.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What a compose file can give a container, or take from it. None of it reaches beyond the host.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Powers {
    /// Capabilities by their names without `CAP_`, or `ALL`. One that no host may have is passed over.
    pub added: Vec<String>,
    pub dropped: Vec<String>,
    /// Set-id bits and the capabilities of files count for nothing.
    pub gains_no_privileges: bool,
    /// A change of owner or of user succeeds, and does nothing. With one id, installers need that.
    pub pretends_to_have_users: bool,
    pub has_read_only_root: bool,
    /// Folders of the image that stay writable, and in sight under any volume around them.
    pub kept_folders: Vec<PathBuf>,
    /// Volumes, by their paths in the host.
    pub read_only_volumes: Vec<PathBuf>,
    /// These volumes do not start with what the image has in their place.
    pub unfilled_volumes: Vec<PathBuf>,
    pub scratch: Vec<Scratch>,
    /// Each by the name that `ulimits` has for it, with its soft and its hard value.
    pub limits: Vec<(String, u64, u64)>,
    /// The processors that its commands start on. With none, it is all of them.
    pub processors: Vec<usize>,
    /// Settings of its own namespaces, each by its path under `/proc/sys`.
    pub settings: Vec<(PathBuf, String)>,
}

/// A folder in memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scratch {
    pub path: PathBuf,
    pub size: Option<u64>,
    pub mode: u32,
    pub owner: (u32, u32),
    pub runs_programs: bool,
}

impl Scratch {
    /// How the names of their mount points start.
    pub(crate) const PREFIX: &str = "scratch-";
}
