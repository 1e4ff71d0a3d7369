//! The steps of an `apply`, in their order.

use std::io;
use std::path::Path;

use super::journal::Journal;
use super::plan::Plan;
use super::report::Report;
use super::request::{Question, Request};
use crate::changes::Edits;
use crate::merge::Folder;

/// Applies `edits`, and records that in the folder's journal, which lies in `journals`. An error means
/// that no file was written, or that the journal could not be brought up to date.
pub fn apply(
    edits: &Edits,
    journals: &Path,
    request: &Request<'_>,
    agrees: &mut dyn FnMut(Question<'_>) -> io::Result<bool>,
) -> io::Result<Report> {
    apply_held(edits, &Folder::lock(request.folder)?, journals, request, agrees)
}

/// The same, in a folder that is locked already.
pub(crate) fn apply_held(
    own: &Edits,
    folder: &Folder,
    journals: &Path,
    request: &Request<'_>,
    agrees: &mut dyn FnMut(Question<'_>) -> io::Result<bool>,
) -> io::Result<Report> {
    let journal = Journal::of(journals, request.folder);
    let (edits, applied) = (own.towards(&journal)?, journal.applied()?);
    let mut plan = Plan::new(&edits, request, folder, &applied);
    plan.follow_renames()?;
    let (writes, conflicts) = (plan.writes.len(), plan.report.conflicts.len());
    tracing::debug!(folder = ?request.folder, writes, conflicts, "planned the apply");
    if request.paths.is_empty() && !request.dry_run {
        // The commits are fetched whatever becomes of the files, since a new branch harms nothing and lets
        // the user merge with git.
        edits.fetch_commits(folder, &mut plan.report);
    }
    plan.ask_about_branches(agrees)?;
    plan.ask_about_files(agrees)?;
    if request.dry_run {
        return Ok(plan.foretell());
    }
    tracing::debug!(writes = plan.writes.len(), "writing what was agreed to");
    plan.carry_out(&journal, own)
}
