//! What `last` means: for each folder its latest run, and for each terminal the latest that was started there.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::home::{Home, HomeError, entries};

/// A detached run is given its starter's [`terminal`] in this variable.
pub const TERMINAL_VARIABLE: &str = "PROOFRANGE_TERMINAL";
/// Places in a process's `stat`, counted from after its name.
const SESSION_FIELD: usize = 3;
const START_FIELD: usize = 19;

/// Tells this process's session from every other. Its number alone would come round again.
pub fn terminal() -> String {
    let own = || {
        // The session is 0 if its leader is outside this process's namespace, as in a container.
        let field = |process: &str, number: usize| {
            let about = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
            Some(about.rsplit(')').next()?.split_whitespace().nth(number)?.to_owned())
        };
        let session = field("self", SESSION_FIELD)?;
        Some(format!("{session}-{}", field(&session, START_FIELD).unwrap_or_default()))
    };
    let given = std::env::var(TERMINAL_VARIABLE)
        .ok()
        .filter(|name| name.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-'));
    given.or_else(own).unwrap_or_default()
}

impl Home {
    /// The link for this terminal in the current folder, and the one for that folder alone.
    fn last_links(&self) -> io::Result<[PathBuf; 2]> {
        // A run in a part of a repository works on the whole. One that holds the home folder is for dotfiles.
        let (here, home) = (std::env::current_dir()?, std::env::home_dir().unwrap_or_default());
        let top =
            here.ancestors().find(|folder| folder.join(".git").exists()).filter(|top| !home.starts_with(top));
        let folder = evidence::digest(top.unwrap_or(&here).as_os_str().as_encoded_bytes());
        Ok([format!("{folder}.{}", terminal()), folder].map(|name| self.root().join("last").join(name)))
    }

    /// Makes this the run that `last` means in the current folder. The run must be live.
    pub fn note_last(&self, id: &str) -> io::Result<()> {
        for link in self.last_links()? {
            let draft = self.live().join(id).join("last");
            symlink(Path::new("../runs").join(id), &draft)?;
            fs::rename(draft, link)?;
        }
        Ok(())
    }

    /// The bundle's folder for an id, a path or `last`. That is this terminal's latest run in the current folder,
    /// or else the folder's latest.
    pub fn resolve(&self, run: &str) -> Result<PathBuf, HomeError> {
        if run != "last" {
            return self.find(run);
        }
        let link = self
            .last_links()
            .into_iter()
            .flatten()
            .find(|link| link.is_symlink())
            .ok_or(HomeError::NoLast)?;
        link.canonicalize().map_err(|_| HomeError::LastIsGone)
    }

    /// The ids of the runs that `last` could mean, if this terminal has started none here: each other terminal's latest.
    pub fn last_of_other_terminals(&self) -> Vec<String> {
        let Some([_, of_the_folder]) = self.last_links().ok().filter(|[own, _]| !own.is_symlink()) else {
            return Vec::new();
        };
        let links = entries(&self.root().join("last")).into_iter().map(|entry| entry.path());
        let own = links.filter(|link| {
            link.extension().is_some() && link.with_extension("") == of_the_folder && link.exists()
        });
        let mut ids = Vec::from_iter(
            own.filter_map(|link| Some(link.read_link().ok()?.file_name()?.to_str()?.to_owned())),
        );
        ids.sort();
        ids
    }

    /// Removes each terminal's link to a run that is gone.
    pub fn forget_pruned_terminals(&self) {
        for link in entries(&self.root().join("last")).into_iter().map(|entry| entry.path()) {
            if link.extension().is_some() && !link.exists() {
                _ = fs::remove_file(link);
            }
        }
    }
}
