//! All that one run changed, and how the content of each version is read.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use evidence::Bundle;
use serde::{Deserialize, Serialize};

use super::repository::Repository;
use super::source::Source;
use super::store::{LIST, Store, WORKSPACE};
use super::version::{Edit, Location, Version};

/// All that one run changed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Edits {
    /// The run that made them.
    pub run: About,
    /// Each changed path, in the order of the paths.
    pub all: Vec<Edit>,
    /// The git repositories in which a file changed.
    pub(crate) repositories: Vec<Repository>,
    /// Whether they were read from a bundle which says that it lacks some.
    #[serde(skip)]
    pub is_incomplete: bool,
    /// Whether their run goes on, and may change these paths again.
    #[serde(skip)]
    pub(crate) is_so_far: bool,
    /// For each path that a `sync` has sent in, what it held at the very start.
    #[serde(skip)]
    pub(crate) synced: HashMap<PathBuf, Option<Version>>,
    #[serde(skip)]
    pub(crate) store: Store,
}

/// The run that made some edits.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct About {
    pub id: String,
    /// What tells this run from every other, even from one with the same id.
    pub identity: String,
    /// The folder that the workspace was copied from.
    pub origin: Option<PathBuf>,
    /// The branch that was checked out there.
    pub branch: Option<String>,
    /// The paths that the agent did not get as they are.
    pub withheld: Vec<String>,
    /// The files that the user's own MCP servers name.
    #[serde(default)]
    pub server_files: Vec<String>,
}

impl Edits {
    /// Whether the agent did not get the user's own file at `path`.
    pub fn is_withheld(&self, path: &Path) -> bool {
        self.run.withheld.iter().any(|withheld| path.starts_with(withheld))
    }

    /// Whether one of the user's servers stores something at `path`. SQLite has its latest writes beside its file.
    pub(crate) fn is_a_servers(&self, path: &Path) -> bool {
        let own = path.to_str().map(|path| path.strip_suffix("-wal").unwrap_or(path));
        self.run.server_files.iter().any(|file| Some(file.as_str()) == own)
    }

    /// The folder that the workspace was copied from, if it is still there.
    pub fn origin(&self) -> Option<&Path> {
        self.run.origin.as_deref().filter(|origin| origin.is_dir())
    }

    /// The edit of exactly this path.
    pub(crate) fn at(&self, path: &Path) -> Option<&Edit> {
        let place = self.all.binary_search_by(|edit| edit.path.as_path().cmp(path)).ok()?;
        self.all.get(place)
    }

    /// The workspace's own repository, if the agent changed a file of it.
    pub(crate) fn top_repository(&self) -> Option<&Repository> {
        self.repositories.iter().find(|repository| repository.path == Path::new(".git"))
    }

    /// The start of the names of the branches that hold this run's commits.
    pub(crate) fn branch_stem(&self) -> String {
        let stem = format!("proofrange/{}", self.run.id.replace('.', "-"));
        if !self.is_so_far {
            return stem;
        }
        // A live agent may yet amend its commits, so each state of them gets a name of its own.
        let refs = Vec::from_iter(self.repositories.iter().map(|repository| &repository.after));
        format!("{stem}+{:.6}", evidence::digest(format!("{refs:?}").as_bytes()))
    }

    /// All of a version of the file at `path`. `None` if it was not kept, or is too large to hold.
    pub fn bytes(&self, path: &Path, version: &Version) -> Option<Vec<u8>> {
        self.open(path, version).and_then(Source::into_bytes).ok()
    }

    pub(crate) fn open(&self, path: &Path, version: &Version) -> io::Result<Source> {
        let lost = || io::Error::new(io::ErrorKind::NotFound, "its content was not kept");
        match &version.place {
            Location::Bundle(content) => {
                Ok(Source::Bytes(self.store.bundle.as_ref().ok_or_else(lost)?.read(content)?))
            }
            Location::Workspace => {
                Source::at(&self.store.folder.as_ref().ok_or_else(lost)?.join(WORKSPACE), path, version.kind)
            }
            Location::Start => self.earlier(path, version).map(Source::Bytes).ok_or_else(lost),
            Location::Nowhere => Err(lost()),
        }
    }

    /// The content of a version from before the run. The user's own file counts only if its digest shows that
    /// it is what the agent saw, and so is neither a later edit nor a withheld secret.
    fn earlier(&self, path: &Path, version: &Version) -> Option<Vec<u8>> {
        let digest = version.digest.as_ref()?;
        self.store.original(digest).or_else(|| {
            let bytes = Source::at(self.run.origin.as_ref()?, path, version.kind).ok()?.into_bytes().ok()?;
            (evidence::digest(&bytes) == *digest).then_some(bytes)
        })
    }

    /// The same version, with its digest if its content can be read.
    pub(crate) fn with_digest(&self, path: &Path, version: &Version) -> Version {
        let read = || self.open(path, version).and_then(|source| source.digest()).ok();
        Version { digest: version.digest.clone().or_else(read), ..version.clone() }
    }

    /// The edits that [`Self::save`] has listed in `folder`.
    pub(crate) fn load(folder: &Path, bundle: Option<Bundle>) -> io::Result<Self> {
        let edits: Self = serde_json::from_slice(&fs::read(folder.join(LIST))?)?;
        Ok(Self { store: Store::new(bundle, Some(folder)), ..edits })
    }

    /// Writes the list of edits into `folder`, without their content.
    pub(crate) fn save(&self, folder: &Path) -> io::Result<()> {
        evidence::durable::replace(&folder.join(LIST), &serde_json::to_vec(self)?)
    }
}
