//! What a host may not see of the history of the repositories that it is given.

use std::cell::Cell;
use std::io;
use std::path::{Path, PathBuf};

use contract::Host;
use sandbox::Left;

use super::Secrets;
use crate::secrets::history::{Copy, Repository, Search};

const STAND_INS: &str = "it holds versions that are secret, so the host gets a copy with stand-ins for those";
const UNSEARCHED: &str = "it could not be searched for secrets";
/// Reading this many of git's objects takes long enough to say so.
const MANY_OBJECTS: usize = 20_000;

impl Secrets<'_> {
    /// Lets `act` search the history of the repositories under `top`, of which the host lacks `withheld`.
    fn with_search<T>(
        &self,
        host: &Host,
        top: &Path,
        withheld: &[PathBuf],
        act: impl FnOnce(&Search<'_>) -> T,
    ) -> T {
        let has_told = Cell::new(false);
        let goes_on = |left: usize| {
            if left > MANY_OBJECTS && !has_told.replace(true) {
                self.run.tell(format!(
                    "searching git's history in {} for secrets; later runs read only what is new",
                    top.display()
                ));
            }
            self.run.switch.reason().map_or(Ok(()), |_| Err(io::ErrorKind::Interrupted.into()))
        };
        let (is_exposed, cache) = (
            |path: &Path| self.is_exposed(host, top, &top.join(path)),
            self.run.home.cache().join("history"),
        );
        act(&Search {
            top,
            withheld,
            is_exposed: &is_exposed,
            vault: self.run.vault,
            cache: &cache,
            goes_on: &goes_on,
        })
    }

    /// Takes the versions that the host may not see out of the repositories in its copy of `top`. Gives what
    /// that has withheld. A history that cannot be searched is withheld whole, unless it is exposed.
    pub fn hide_history(
        &self,
        host: &Host,
        top: &Path,
        left: &[Left],
        mut copy: Copy<'_>,
    ) -> io::Result<Vec<Left>> {
        let withheld: Vec<PathBuf> = left.iter().map(|left| left.path.clone()).collect();
        let mut more = Vec::new();
        // A worktree's repository is in the copy alone.
        let source = if copy.manifest.is_overlay() { top } else { copy.root };
        for repository in Repository::in_copy(source, copy.manifest) {
            let path = repository.folder.join("objects");
            match self.with_search(host, top, &withheld, |search| search.hide(&repository, &mut copy)) {
                Ok(None) => {}
                Ok(Some(only_in_history)) => {
                    self.run.tell_of(
                        "git's history has what looks like a live secret in",
                        &Vec::from_iter(only_in_history),
                    );
                    more.push(Left::replaced(&path, STAND_INS));
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {
                    return Err(io::Error::other("the run was stopped"));
                }
                Err(_) if self.is_exposed(host, top, &top.join(&repository.folder)) => {}
                Err(error) => {
                    self.run.tell(format!(
                        "cannot search the history in {}: {error}",
                        repository.folder.display()
                    ));
                    copy.remove_all(&path)?;
                    more.push(Left::withheld(&path, UNSEARCHED));
                }
            }
        }
        Ok(more)
    }

    /// A mount cannot be changed, so a repository there that has anything to hide shows no objects at all.
    pub(super) fn histories_to_mask(
        &self,
        host: &Host,
        top: &Path,
        markers: &[PathBuf],
        left: &[Left],
    ) -> Vec<Left> {
        let known = self.paths.keys().chain(left.iter().map(|left| &left.path));
        let withheld: Vec<PathBuf> =
            known.filter_map(|path| path.strip_prefix(top).ok()).map(Path::to_owned).collect();
        let mut masked = Vec::new();
        for repository in Repository::among(top, markers) {
            let why = match self.with_search(host, top, &withheld, |search| search.finds_any(&repository)) {
                Ok(false) => continue,
                Ok(true) => "it holds versions that are secret",
                Err(_) if self.is_exposed(host, top, &top.join(&repository.folder)) => continue,
                Err(_) => UNSEARCHED,
            };
            let folders = ["objects", "lfs"].map(|name| top.join(&repository.folder).join(name));
            masked.extend(
                folders.into_iter().filter(|path| path.is_dir()).map(|path| Left::withheld(&path, why)),
            );
        }
        masked
    }
}
