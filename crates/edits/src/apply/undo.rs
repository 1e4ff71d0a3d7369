//! Takes an `apply` back. That is a merge too, so what the user has changed since stays.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use super::journal::{Entry, Journal};
use super::report::Report;
use crate::changes::Edits;
use crate::merge::{Folder, Merge, Merged, Modes, Write};

/// Undoes the last `apply` of the run with this identity that changed `target`. `None` if there is none.
pub fn undo(run: &str, journals: &Path, target: &Path) -> io::Result<Option<Report>> {
    let folder = Folder::lock(target)?;
    let journal = Journal::of(journals, target);
    let _held = journal.hold()?;
    let mut synced = HashSet::new();
    for entry in journal.entries_of(run)? {
        if entry.is_a_sync {
            synced.extend(entry.met.into_iter().map(|met| met.path));
            continue;
        }
        match entry.reverse()? {
            None if entry.moves.is_empty() => entry.remove()?,
            reverse => return undo_entry(entry, reverse.unwrap_or_default(), &folder, &synced).map(Some),
        }
    }
    Ok(None)
}

/// `synced` has the paths that were sent into the run after this entry.
fn undo_entry(
    mut entry: Entry,
    reverse: Edits,
    folder: &Folder,
    synced: &HashSet<PathBuf>,
) -> io::Result<Report> {
    tracing::debug!(files = reverse.all.len(), branches = entry.moves.len(), "undoing an apply");
    let mut report = Report::default();
    // While the commits stay on the branch, their files stay too.
    while let Some(moved) = entry.moves.pop() {
        if let Err(error) = moved.take_back(&folder.path) {
            report.skip(&moved.repository, error);
            return Ok(report);
        }
        report.moved.push(moved.repository);
        entry.save()?;
    }
    let mut writes = Vec::new();
    for edit in &reverse.all {
        let present = folder.find(&edit.path)?;
        let merge =
            Merge { edits: &reverse, edit, folder, ours: present.as_ref().map(|present| &present.version) };
        match merge.three_way(edit.before.as_ref(), edit.after.as_ref())? {
            Merged::Settled => report.already_there += 1,
            // The run now counts this change as the user's own, so no `apply` could bring it again.
            Merged::Clean(_) if synced.contains(&edit.path) => {
                report.skip(&edit.path, "you have sent it back with `sync` since, so it is yours to edit");
            }
            Merged::Clean(new) => writes.push(Write::new(edit, present, new)),
            Merged::Conflict(_) => {
                report
                    .conflicts
                    .push((edit.path.clone(), "you have changed it since it was applied".to_owned()));
            }
        }
    }
    // The user's edits are in a moved file, so that goes only once its old place has them again.
    let followed = entry.followed.clone();
    let to_write = writes.iter().map(|write| &write.edit.path);
    let not_back: HashSet<&PathBuf> = to_write.chain(report.conflicts.iter().map(|(path, _)| path)).collect();
    let waits: HashMap<&Path, &Path> = followed
        .iter()
        .filter(|(old, _)| not_back.contains(&old.0))
        .map(|(old, new)| (&*new.0, &*old.0))
        .collect();
    for write in &mut writes {
        write.moved_to = waits.get(write.edit.path.as_path()).copied();
    }
    for (write, result) in folder.commit(folder.stage(&reverse, writes, Modes::Exact)?) {
        report.note(&write, result);
    }
    if report.is_complete() {
        entry.remove()?;
    } else {
        // The rest stays on record, for another try.
        let left: HashSet<&PathBuf> =
            report.conflicts.iter().chain(&report.skipped).map(|(path, _)| path).collect();
        let mut rest = reverse.clone();
        rest.all.retain(|edit| left.contains(&edit.path));
        entry.save_reverse(&rest)?;
        entry.taken.retain(|(_, path)| left.contains(&path.0));
        entry.met.retain(|met| left.contains(&met.path));
        entry.save()?;
    }
    Ok(report.sorted())
}
