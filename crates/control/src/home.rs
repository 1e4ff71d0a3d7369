//! The state folder, and the names by which a run is found in it.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};

/// Why the state folder cannot be used, or a run cannot be found in it.
#[derive(Debug, thiserror::Error)]
pub enum HomeError {
    #[error("there is no home folder to keep state in; set PROOFRANGE_HOME")]
    Nowhere,
    #[error("cannot use {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("the id `{0}` is taken by another run; choose another, or leave out --id")]
    IdTaken(String),
    #[error("{} is not empty; a bundle needs a folder of its own", .0.display())]
    NotEmpty(PathBuf),
    #[error("no run has been started from this folder; name one by its id or by its bundle's folder")]
    NoLast,
    #[error("the last run's bundle has been moved or deleted; name its folder")]
    LastIsGone,
    #[error("`{0}` is neither the id of a run nor a bundle's folder")]
    NoSuchRun(String),
}

pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> HomeError {
    move |source| HomeError::Io { path: path.to_owned(), source }
}

/// What is in one of the state's folders. One that has yet to be made has nothing.
pub(crate) fn entries(folder: &Path) -> Vec<fs::DirEntry> {
    match fs::read_dir(folder) {
        Ok(entries) => entries.flatten().collect(),
        Err(error) => {
            if error.kind() != io::ErrorKind::NotFound {
                tracing::warn!(folder = %folder.display(), %error, "a state folder cannot be listed");
            }
            Vec::new()
        }
    }
}

/// The state folder. It has the keys, a bundle or a link to one for each run under `runs/`, the live runs
/// under `live/`, and under `last/` a link for each folder that runs were started from.
#[derive(Clone)]
pub struct Home {
    root: PathBuf,
}

impl Home {
    /// Finds it by `PROOFRANGE_HOME`, then `XDG_STATE_HOME`, then the user's home folder.
    pub fn locate() -> Result<Self, HomeError> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let state =
            || variable("XDG_STATE_HOME").or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        let root = variable("PROOFRANGE_HOME").or_else(|| Some(state()?.join("proofrange")));
        Self::at(&root.ok_or(HomeError::Nowhere)?)
    }

    /// The state folder at `root`, which need not exist yet.
    pub fn at(root: &Path) -> Result<Self, HomeError> {
        Ok(Self { root: root.canonicalize().or_else(|_| std::path::absolute(root)).map_err(at(root))? })
    }

    /// Makes the folders, for this user alone. Afterwards no path in here holds a link.
    pub fn create(&mut self) -> Result<(), HomeError> {
        for part in self.parts() {
            DirBuilder::new().recursive(true).mode(0o700).create(&part).map_err(at(&part))?;
        }
        *self = Self::at(&self.root)?;
        Ok(())
    }

    /// Its own path.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Each folder that it holds.
    pub fn parts(&self) -> [PathBuf; 9] {
        ["keys", "runs", "live", "last", "statements", "cache", "work", "applied", "console"]
            .map(|part| self.root.join(part))
    }

    /// The folder of the signing key and the trusted keys.
    pub fn keys(&self) -> PathBuf {
        self.root.join("keys")
    }

    /// The folder of signed statements, such as reviews and sign-offs.
    pub fn statements(&self) -> PathBuf {
        self.root.join("statements")
    }

    /// The folder that has each run's bundle, or a link to it, under the run's id.
    pub fn runs(&self) -> PathBuf {
        self.root.join("runs")
    }

    /// The folder that has a folder for each run which is live or unfinished.
    pub fn live(&self) -> PathBuf {
        self.root.join("live")
    }

    /// What can be fetched or made again.
    pub fn cache(&self) -> PathBuf {
        self.root.join("cache")
    }

    /// For each run whose bundle does not hold all of its changes, a folder named by the bundle's identity.
    pub fn work(&self) -> PathBuf {
        self.root.join("work")
    }

    /// The journals of what `apply` has written into each folder.
    pub fn applied(&self) -> PathBuf {
        self.root.join("applied")
    }

    /// What the console keeps from one start to the next: its token, its port and its sessions.
    pub fn console(&self) -> PathBuf {
        self.root.join("console")
    }

    /// The copies of large workspaces that wait for the next run. Any of them may be removed at any time.
    pub fn spare_copies(&self) -> PathBuf {
        self.cache().join("copies")
    }

    fn entry(&self, id: &str) -> PathBuf {
        self.root.join("runs").join(id)
    }

    /// Takes the id, and gives the empty folder for its bundle: `out`, or else one in here.
    pub(crate) fn reserve(&self, id: &str, out: Option<&Path>) -> Result<PathBuf, HomeError> {
        let entry = self.entry(id);
        let taken = |error: io::Error| match error.kind() {
            io::ErrorKind::AlreadyExists => HomeError::IdTaken(id.to_owned()),
            _ => at(&entry)(error),
        };
        let Some(out) = out else {
            return fs::create_dir(&entry).map_err(taken).map(|()| entry.clone());
        };
        // An id whose bundle has been deleted is free again.
        if entry.is_symlink() && !entry.exists() {
            fs::remove_file(&entry).map_err(at(&entry))?;
        }
        if entry.exists() {
            return Err(HomeError::IdTaken(id.to_owned()));
        }
        let out = fs::create_dir_all(out).and_then(|()| out.canonicalize()).map_err(at(out))?;
        if fs::read_dir(&out).map_err(at(&out))?.next().is_some() {
            return Err(HomeError::NotEmpty(out));
        }
        symlink(&out, &entry).map_err(taken)?;
        Ok(out)
    }

    /// Gives the id to a folder that exists, unless it has it already.
    pub fn adopt(&self, id: &str, folder: &Path) -> Result<(), HomeError> {
        let entry = self.entry(id);
        match entry.canonicalize() {
            Ok(own) if own == folder => Ok(()),
            Ok(_) => Err(HomeError::IdTaken(id.to_owned())),
            Err(_) => {
                self.forget(id);
                symlink(folder, &entry).map_err(at(&entry))
            }
        }
    }

    /// Frees the id of a run that never began.
    pub fn forget(&self, id: &str) {
        let entry = self.entry(id);
        _ = fs::remove_file(&entry).or_else(|_| fs::remove_dir(&entry));
    }

    /// Frees the id of a run that was killed before its first event.
    pub(crate) fn forget_if_unstarted(&self, id: &str) {
        if evidence::Bundle::at(self.entry(id)).clear_if_unstarted() {
            self.forget(id);
        }
    }

    /// The bundle's folder for an id or a path.
    pub(crate) fn find(&self, run: &str) -> Result<PathBuf, HomeError> {
        let by_id =
            Some(self.entry(run)).filter(|_| !run.contains('/') && !run.starts_with('.') && !run.is_empty());
        let found = by_id.into_iter().chain([run.into()]).find_map(|path| path.canonicalize().ok());
        found.filter(|path| path.is_dir()).ok_or_else(|| HomeError::NoSuchRun(run.to_owned()))
    }
}
