//! Keeps what is withheld from a host out of its repositories too.
//!
//! A commit's id covers the ids of its files, so history cannot be rewritten without giving the agent's
//! commits other parents. Instead the copy's object store loses the content that is to be hidden, and has a
//! stand-in under each of those ids. Every commit and tree stays as it is.

mod findings;
mod left_out;
mod objects;
mod stand_ins;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use gateway::Vault;

use findings::{Findings, Hidden};
use objects::Objects;
pub(crate) use stand_ins::Copy;

use crate::secrets::leaks;

/// A repository under a workspace or a mount. Paths count from the top of that.
pub(crate) struct Repository {
    /// Git's own folder.
    pub folder: PathBuf,
    /// Where its files are checked out. A bare one has no such place.
    pub tree: Option<PathBuf>,
}

/// What decides which versions are hidden.
pub(crate) struct Search<'a> {
    /// The workspace or mount, on this machine.
    pub top: &'a Path,
    /// The paths under it that the host does not get as they are.
    pub withheld: &'a [PathBuf],
    pub is_exposed: &'a dyn Fn(&Path) -> bool,
    pub vault: &'a Vault,
    /// The folder where findings are kept, so that each object is read only once.
    pub cache: &'a Path,
    /// Is told how many objects are yet to be read, before each of them. An error ends the search.
    pub goes_on: &'a dyn Fn(usize) -> io::Result<()>,
}

/// Whether `folder` has what git knows a repository by. One that a test or a package ships is only data.
pub(crate) fn is_repository(top: &Path, folder: &Path) -> bool {
    let is_gits = folder.iter().any(|part| part == ".git");
    let whole = top.join(folder);
    (is_gits || !leaks::is_sample(folder))
        && whole.join("HEAD").symlink_metadata().is_ok()
        && whole.join("objects").symlink_metadata().is_ok_and(|found| found.is_dir())
}

impl Repository {
    /// The repositories in a copy of `top`.
    pub fn in_copy(top: &Path, manifest: &sandbox::Manifest) -> Vec<Self> {
        Self::among(top, &manifest.files_where(|name, _| name == "HEAD" || name == ".git"))
    }

    /// The repositories among these files. `paths` must have each that is called `HEAD` or `.git`.
    pub fn among(top: &Path, paths: &[PathBuf]) -> Vec<Self> {
        let (mut folders, mut named) = (Vec::new(), Vec::new());
        for path in paths {
            let above = path.parent().unwrap_or(path);
            if path.ends_with("HEAD") && is_repository(top, above) {
                folders.push(above);
            } else if path.ends_with(".git") && !top.join(path).is_symlink() {
                let folder =
                    std::fs::read(top.join(path)).ok().and_then(|text| edits::refs::named_by(path, &text));
                named.extend(folder.map(|folder| (folder, above)));
            }
        }
        let tree = |folder: &Path| match named.iter().find(|(named, _)| named == folder) {
            Some((_, tree)) => Some(tree.to_path_buf()),
            None => folder.parent().filter(|_| folder.ends_with(".git")).map(Path::to_owned),
        };
        folders.into_iter().map(|folder| Self { folder: folder.to_owned(), tree: tree(folder) }).collect()
    }
}

impl Search<'_> {
    /// Whether any object of the repository is to be hidden, for one that is shown where it is.
    pub fn finds_any(&self, repository: &Repository) -> io::Result<bool> {
        let objects = Objects::open(&self.top.join(&repository.folder), &std::env::temp_dir())?;
        let hidden = self.hidden(repository, &objects)?;
        Ok(!hidden.replaced.is_empty() || !hidden.dropped.is_empty())
    }

    /// Takes what is to be hidden out of the repository in `copy`. Gives the paths that had a secret only
    /// in history, or `None` if no version was hidden.
    pub fn hide(&self, repository: &Repository, copy: &mut Copy<'_>) -> io::Result<Option<BTreeSet<String>>> {
        // A copy cannot change under the search. An overlay's files are still where they came from.
        let source = if copy.manifest.is_overlay() { self.top } else { copy.root };
        let objects =
            Objects::open(&source.join(&repository.folder), copy.root.parent().unwrap_or(copy.root))?;
        let hidden = self.hidden(repository, &objects)?;
        let withheld = self.withheld_in(repository);
        if !withheld.is_empty() || !hidden.replaced.is_empty() || !hidden.dropped.is_empty() {
            copy.hide(&repository.folder, &objects, &hidden)?;
            let tree = repository.tree.as_deref().unwrap_or(&repository.folder);
            let is_withheld = |path: &Path| withheld.iter().any(|top| path.starts_with(top));
            let staged = objects.staged.iter().map(|(path, _)| path.clone()).filter(|path| is_withheld(path));
            let absent =
                hidden.withheld_paths.iter().filter(|path| copy.manifest.facts(&tree.join(path)).is_none());
            let left_out: BTreeSet<PathBuf> = staged.chain(absent.cloned()).collect();
            copy.leave_out(&repository.folder, &objects, &Vec::from_iter(left_out))?;
        }
        Ok((!hidden.replaced.is_empty()).then_some(hidden.only_in_history))
    }

    fn hidden(&self, repository: &Repository, objects: &Objects) -> io::Result<Hidden> {
        let place = repository.tree.as_ref().unwrap_or(&repository.folder);
        let file = findings::cache_file(self.cache, &self.top.join(&repository.folder), place, self.vault)?;
        let mut findings = Findings::load(&file);
        if findings.update(objects, place, self.vault, self.goes_on)? {
            // Without the cache, the next run only takes longer.
            _ = findings.save(&file);
        }
        let is_exposed =
            |path: &str| (self.is_exposed)(&place.join(path)) || (self.is_exposed)(&repository.folder);
        let is_present = |path: &str| self.top.join(place).join(path).symlink_metadata().is_ok();
        Ok(findings.hidden(objects, &self.withheld_in(repository), is_exposed, is_present))
    }

    /// The withheld paths, as this repository names them.
    fn withheld_in(&self, repository: &Repository) -> Vec<PathBuf> {
        let Some(tree) = &repository.tree else { return Vec::new() };
        let inside = self.withheld.iter().filter_map(|path| path.strip_prefix(tree).ok());
        inside.filter(|path| !path.starts_with(".git")).map(Path::to_owned).collect()
    }
}
