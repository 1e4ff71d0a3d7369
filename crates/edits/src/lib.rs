//! The agent's changes to its workspace: how they are found and kept, and how they come home.
//!
//! A run's [`Work`] remembers how the workspace began. Comparing that with its end gives the [`Edits`],
//! which are recorded in the bundle. What the bundle cannot hold stays in the work's folder. [`apply`]
//! merges edits into the user's folder and writes a [`Journal`] entry, which [`undo`] takes back.
//!
//! Every path and every byte of an edit is the agent's own choice.

mod apply;
mod branch;
mod commits;
mod events;
mod folder;
pub mod git;
mod ignored;
mod journal;
mod merge;
mod originals;
pub mod refs;
mod resume;
mod risk;
mod store;
#[cfg(test)]
mod tests;
mod undo;
mod version;
mod work;

use std::path::{Path, PathBuf};

pub use apply::{OnConflict, Question, Report, Request, apply};
pub use commits::STASH_SUFFIX;
pub use events::Room;
use evidence::Refs;
pub use journal::Journal;
pub use resume::Resumed;
use serde::{Deserialize, Serialize};
use store::Store;
pub use undo::undo;
pub use version::{Edit, Kind, Version};
pub use work::{Work, free_bytes};

/// What a file holds inside the range, in place of a version from git's history that is withheld.
pub const STAND_IN: &str = "withheld by proofrange\n";

/// All that one run changed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Edits {
    pub run: About,
    /// In the order of their paths.
    pub all: Vec<Edit>,
    /// The git repositories in which a file changed.
    repositories: Vec<Repository>,
    /// Read from a bundle which says that it lacks some.
    #[serde(skip)]
    pub is_incomplete: bool,
    #[serde(skip)]
    store: Store,
}

/// The run that made some edits.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct About {
    pub id: String,
    /// Tells this run from every other, even from one with the same id.
    pub identity: String,
    /// The folder that the workspace was copied from.
    pub origin: Option<PathBuf>,
    /// The branch that was checked out there.
    pub branch: Option<String>,
    /// The paths that the agent did not get as they are.
    pub withheld: Vec<String>,
}

/// Where a repository's refs stood at the start of the run, and at its end.
#[derive(Clone, Serialize, Deserialize)]
struct Repository {
    /// Git's own folder, such as `.git` or `.git/modules/library`.
    #[serde(with = "sandbox::raw_path")]
    path: PathBuf,
    before: Refs,
    after: Refs,
}

/// Why an edit is not among those that a person wants to see or keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aside {
    Ignored,
    /// It is one of git's own files. Commits come over as a branch.
    Repository,
}

impl Edits {
    /// Whether the agent did not get the user's own file at `path`.
    pub fn is_withheld(&self, path: &Path) -> bool {
        self.run.withheld.iter().any(|withheld| path.starts_with(withheld))
    }

    /// The edits under `paths`, or all of them if there are no paths, each with the reason to set it
    /// aside. One that is named outright is not ignored. The ignore rules of `folder` count too.
    pub fn select(&self, folder: Option<&Path>, paths: &[PathBuf]) -> Vec<(&Edit, Option<Aside>)> {
        if self.all.is_empty() {
            return Vec::new();
        }
        let mut rules = ignored::Rules::with_git(self, folder);
        let mut selected = Vec::new();
        for edit in &self.all {
            let naming: Vec<&PathBuf> = paths.iter().filter(|path| edit.path.starts_with(path)).collect();
            if naming.is_empty() && !paths.is_empty() {
                continue;
            }
            let aside = if risk::in_repository(&edit.path) {
                (!risk::is_git_setting(&edit.path)).then_some(Aside::Repository)
            } else {
                let cause = rules.cause(&edit.path);
                let is_ignored =
                    cause.is_some_and(|cause| !naming.iter().any(|path| path.starts_with(cause)));
                is_ignored.then_some(Aside::Ignored)
            };
            selected.push((edit, aside));
        }
        selected
    }

    /// [`Self::select`] of everything, under the rules of the folder that the workspace came from.
    pub fn select_all(&self) -> Vec<(&Edit, Option<Aside>)> {
        self.select(self.origin(), &[])
    }

    /// The folder that the workspace was copied from, if it is still there.
    pub fn origin(&self) -> Option<&Path> {
        self.run.origin.as_deref().filter(|origin| origin.is_dir())
    }

    fn at(&self, path: &Path) -> Option<&Edit> {
        let place = self.all.binary_search_by(|edit| edit.path.as_path().cmp(path)).ok()?;
        self.all.get(place)
    }

    fn top_repository(&self) -> Option<&Repository> {
        self.repositories.iter().find(|repository| repository.path == Path::new(".git"))
    }

    /// The start of the names of the branches that hold this run's commits.
    fn branch_stem(&self) -> String {
        format!("proofrange/{}", self.run.id.replace('.', "-"))
    }
}
