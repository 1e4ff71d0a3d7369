//! Lets go of what a dead agent's edits do not need.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use evidence::durable;
use rustix::fs::{CWD, RenameFlags};
use sandbox::free_bytes;

use super::work::{MANIFEST, START, Work};
use crate::changes::originals::{self, ORIGINALS};
use crate::changes::version::Location;
use crate::changes::{Aside, Edit, Edits, LIST, WORKSPACE};

/// The tree in a folder to which a work has given up its copy.
pub const COPY: &str = "workspace";
/// Beside that, and beside its manifest: where the agent has touched nothing.
pub const UNTOUCHED: &str = "untouched";

impl Work {
    /// Removes from the folder all that `edits` can be read without. Ignored files go too, if they take more
    /// of the disk than is left free. Gives their number. The rest of the workspace goes to the folder `spare`, if it can.
    pub fn trim(self, mut edits: Edits, spare: Option<&Path>) -> io::Result<usize> {
        // The agent's home and temporary files go first, to make room.
        sandbox::remove_all_but(&self.host(), |path| path.starts_with("workspace"))?;
        let dropped = drop_ignored_if_short(&mut edits, &self.folder.join(WORKSPACE))?;
        let draft = self.folder.join("originals.draft");
        File::create(&draft)?;
        let mut originals = originals::Writer::open(&draft)?;
        for mut edit in edits.all.iter().cloned() {
            let path = edit.path.clone();
            for version in edit.earlier_mut().filter(|version| matches!(version.place, Location::Start)) {
                if let Some((digest, bytes)) = version.digest.as_ref().zip(edits.bytes(&path, version)) {
                    originals.add(digest, &bytes)?;
                }
            }
        }
        originals.finish()?;
        // From here on the list stands for the start, and no longer needs the rest.
        edits.save(&self.folder)?;
        fs::rename(draft, self.folder.join(ORIGINALS))?;
        let in_workspace = edits.all.iter().filter(|edit| is_in_workspace(edit));
        let needed: HashSet<&Path> = in_workspace.map(|edit| edit.path.as_path()).collect();
        if let Some(spare) = spare {
            _ = self.give_up_copy(&edits, &needed, spare);
        }
        sandbox::remove_all_but(&self.folder.join(WORKSPACE), |path| needed.contains(path))?;
        fs::remove_file(self.folder.join(START))?;
        _ = fs::remove_file(self.folder.join(MANIFEST));
        let files = needed.iter().map(|path| self.folder.join(WORKSPACE).join(path));
        durable::sync(&Vec::from_iter(files.chain([self.folder.join(ORIGINALS)])))?;
        Ok(dropped)
    }

    /// Ends a work whose `edits` are all in a sealed bundle. The rest of its workspace goes to the folder `spare`.
    pub fn give_up(self, edits: &Edits, spare: &Path) -> io::Result<()> {
        // Beside its start, an empty workspace would read as one from which the agent had removed everything.
        fs::remove_file(self.folder.join(START))?;
        self.give_up_copy(edits, &HashSet::new(), spare)?;
        // A large manifest is slow to free, and nothing waits for that.
        std::thread::Builder::new().spawn(move || drop(self)).map(drop)
    }

    /// Moves the workspace to the folder `spare`, without the files that `edits` wrote. The work keeps only the
    /// `needed` ones, and has them at every moment. The manifest goes last, so a copy that has one is whole.
    fn give_up_copy(&self, edits: &Edits, needed: &HashSet<&Path>, spare: &Path) -> io::Result<()> {
        let (own, other) = (self.folder.join(WORKSPACE), spare.join(COPY));
        fs::create_dir(&other)?;
        for path in needed {
            other.join(path).parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::hard_link(own.join(path), other.join(path))?;
        }
        rustix::fs::renameat_with(CWD, &own, CWD, &other, RenameFlags::EXCHANGE)?;
        for edit in edits.all.iter().filter(|edit| edit.after.is_some()) {
            _ = fs::remove_file(other.join(&edit.path));
        }
        self.untouched.get().ok_or(io::ErrorKind::NotFound)?.save(&spare.join(UNTOUCHED))?;
        fs::hard_link(self.folder.join(MANIFEST), spare.join(MANIFEST))
    }

    /// Whether [`Self::trim`] has replaced the record of the start with the list of edits.
    pub fn is_trimmed(folder: &Path) -> bool {
        folder.join(LIST).exists()
    }
}

fn is_in_workspace(edit: &Edit) -> bool {
    edit.after.as_ref().is_some_and(|after| matches!(after.place, Location::Workspace))
}

fn drop_ignored_if_short(edits: &mut Edits, workspace: &Path) -> io::Result<usize> {
    let is_output = |(edit, aside): &(&Edit, _)| *aside == Some(Aside::Ignored) && is_in_workspace(edit);
    let output: Vec<bool> = edits.select_all().iter().map(is_output).collect();
    let ignored: Vec<&mut Edit> =
        edits.all.iter_mut().zip(output).filter_map(|(edit, is_output)| is_output.then_some(edit)).collect();
    // A sparse file takes less than its size.
    let found = ignored.iter().filter_map(|edit| workspace.join(&edit.path).symlink_metadata().ok());
    if found.map(|found| found.blocks() * 512).sum::<u64>() <= free_bytes(workspace)? {
        return Ok(0);
    }
    let count = ignored.len();
    for version in ignored.into_iter().filter_map(|edit| edit.after.as_mut()) {
        version.place = Location::Nowhere;
    }
    Ok(count)
}
