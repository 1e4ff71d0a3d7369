//! What is inherited, and from whom.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// All that is inherited. Every path is one of this machine, and the host has it at the same place.
#[derive(Clone, Default)]
pub struct Inheritance {
    /// Folders that the host may write to, through a private layer.
    pub caches: Vec<PathBuf>,
    /// Files of settings, of which the host gets a copy without the logins.
    pub settings: Vec<PathBuf>,
    /// Folders and files that are searched whole, as a mount is.
    pub searched: Vec<PathBuf>,
    /// The same, each with its path in the host's home folder.
    pub placed: Vec<(PathBuf, PathBuf)>,
    /// Folders of programs, in which the scripts are searched.
    pub program_folders: Vec<PathBuf>,
    /// Files under what is shown that hold nothing but logins or notes.
    pub logins: Vec<PathBuf>,
    /// Files in the caches that name where a package came from, perhaps with a login.
    pub remotes: Vec<PathBuf>,
    /// What the user should know, since it may change their results.
    pub remarks: Vec<String>,
    /// The user's PATH, without the folders that the host lacks.
    pub path: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
    /// Git's settings, as the text of a file.
    pub git_settings: Option<String>,
}

/// Whose setup is inherited.
#[derive(Clone, Copy)]
pub(super) struct User<'a> {
    pub home: &'a Path,
    /// The workspace. The host has a copy of it, so nothing in there is shown.
    pub project: Option<&'a Path>,
    /// What the host is shown in any case.
    pub mounts: &'a [PathBuf],
}

impl User<'_> {
    pub fn is_in_project(&self, path: &Path) -> bool {
        self.project.is_some_and(|project| path.starts_with(project))
    }

    /// Whether showing this path would show the home folder or the project with it, or a part of the project.
    pub fn is_private(&self, path: &Path) -> bool {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let real_home = self.home.canonicalize().unwrap_or_else(|_| self.home.to_owned());
        real_home.starts_with(&real)
            || self.is_in_project(&real)
            || self.project.is_some_and(|project| project.starts_with(&real))
    }
}

/// Whether it is among the machine's own programs, which every host on its system has, unsearched.
pub(crate) fn is_the_systems(real: &Path) -> bool {
    ["/usr", "/bin", "/sbin", "/nix/store", "/etc"].iter().any(|own| real.starts_with(own))
}
