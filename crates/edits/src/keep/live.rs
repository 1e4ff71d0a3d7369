//! The edits of a run whose agent is still at work.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::work::{HOST, Work};
use crate::apply::{Question, Report, Request, apply_held};
use crate::changes::originals::ORIGINALS;
use crate::changes::version::Location;
use crate::changes::{Aside, Edits, Source, Store, Version, WORKSPACE};
use crate::merge::Folder;

const SO_FAR: &str = "so-far";

impl Work {
    /// The files may change as they are read, so these edits are only to look at.
    pub fn edits_so_far(&self) -> io::Result<Edits> {
        let folder = self.view_so_far()?;
        self.edits_in(&folder, self.compare(&folder)?.changes)
    }

    /// A folder that looks as the work's own will, once the agent is dead.
    pub(super) fn view_so_far(&self) -> io::Result<PathBuf> {
        if self.manifest().is_overlay() {
            return Err(io::Error::other("an overlay's changes can be read only once its run has ended"));
        }
        let folder = self.folder.join(SO_FAR);
        let may_exist = |made: io::Result<()>| match made {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            made => made,
        };
        may_exist(fs::create_dir(&folder))?;
        may_exist(symlink(&self.start.host.0, folder.join(HOST)))?;
        may_exist(symlink(self.folder.join(ORIGINALS), folder.join(ORIGINALS)))?;
        Ok(folder)
    }

    /// Applies the edits as they are now. What is asked about is what is written, since they are copied first.
    pub fn apply_so_far(
        &self,
        journals: &Path,
        request: &Request<'_>,
        agrees: &mut dyn FnMut(Question<'_>) -> io::Result<bool>,
    ) -> io::Result<Report> {
        // A `sync` after the look would seem to have been taken back by the agent.
        let folder = Folder::lock(request.folder)?;
        fs::create_dir_all(journals)?;
        let copy = tempfile::tempdir_in(journals.parent().unwrap_or(journals))?;
        let mut edits = self.edits_so_far()?;
        fs::copy(self.folder.join(ORIGINALS), copy.path().join(ORIGINALS))
            .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(0) } else { Err(error) })?;
        hold_still(&mut edits, copy.path(), request)?;
        edits.is_so_far = true;
        apply_held(&edits, &folder, journals, request, agrees)
    }
}

/// Copies into `folder` what the request can need of the workspace, and has the edits read from there.
fn hold_still(edits: &mut Edits, folder: &Path, request: &Request<'_>) -> io::Result<()> {
    let selected = edits.select(Some(request.folder), request.paths);
    let wanted =
        selected.iter().filter(|(_, aside)| *aside != Some(Aside::Ignored)).map(|(edit, _)| &edit.path);
    let wanted: std::collections::HashSet<PathBuf> = wanted.cloned().collect();
    let (workspace, mut all) = (folder.join(WORKSPACE), edits.all.clone());
    for edit in &mut all {
        let Some(after) = edit.after.as_mut() else { continue };
        let copy = || {
            let to = workspace.join(&edit.path);
            to.parent().map_or(Ok(()), fs::create_dir_all)?;
            edits.open(&edit.path, after)?.write(&to, after.kind, 0o600, true)?;
            let digest = Source::at(&workspace, &edit.path, after.kind)?.digest()?;
            io::Result::Ok(Version {
                size: to.symlink_metadata()?.len(),
                digest: Some(digest),
                ..after.clone()
            })
        };
        let is_wanted = wanted.contains(&edit.path) || edit.path.ends_with(".gitignore");
        *after = match is_wanted.then(copy) {
            Some(Err(error)) if error.kind() == io::ErrorKind::StorageFull => return Err(error),
            Some(Ok(held)) => held,
            _ => Version { place: Location::Nowhere, ..after.clone() },
        };
    }
    (edits.all, edits.store) = (all, Store::new(None, Some(folder)));
    Ok(())
}
