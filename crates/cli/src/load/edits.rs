//! The changes that a run's agent made to its workspace.

use std::path::{Component, PathBuf};

use control::{Home, Live};
use edits::{Edits, Journal, Waiting};
use evidence::Bundle;
use range::Refusal;

use super::bundles;
use crate::failure::Failure;
use crate::recovery;

/// The edits of a run that has ended, however it did.
pub fn edits_of(home: &Home, bundle: Bundle) -> Result<Edits, Failure> {
    recovery::wait_for(home, bundle.folder());
    if Live::with_bundle(home, bundle.folder()).is_some() {
        return Err(Failure::new("the run is still going"));
    }
    Ok(range::edits_of(bundle, home)?)
}

/// The same, or the edits so far if the run is live.
pub fn edits_to_look_at(home: &Home, bundle: Bundle) -> Result<Edits, Failure> {
    let Some(live) = Live::with_bundle(home, bundle.folder()) else { return edits_of(home, bundle) };
    match range::work_of(live.folder()).and_then(|work| work.edits_so_far()) {
        Err(_) if !live.is_alive() => edits_of(home, bundle),
        edits => {
            edits.map_err(|error| Failure::new(format!("cannot read the changes of a live run: {error}")))
        }
    }
}

/// The same without what `sync` has sent in, which is the user's own.
pub fn agents_own(home: &Home, edits: Edits) -> Result<Edits, Failure> {
    let Some(origin) = edits.origin() else { return Ok(edits) };
    Ok(edits.towards(&Journal::of(&home.applied(), origin))?)
}

/// Whether the run has files from outside the project, which no `apply` brings home.
pub fn has_files_aside(home: &Home, bundle: &Bundle) -> bool {
    bundle.identity().is_ok_and(|identity| !range::set_aside(&home.work().join(identity)).is_empty())
}

/// What of this run has not been applied.
pub fn waiting(home: &Home, bundle: Bundle) -> Result<Waiting, Failure> {
    Ok(edits_to_look_at(home, bundle)?.waiting(&home.applied())?)
}

/// The run that `run` names, for `apply`. In a terminal that has started none here, `last` could be any other
/// terminal's, so it must be the only one with work that waits.
pub fn chosen_run(home: &Home, run: &str) -> Result<Bundle, Failure> {
    let bundle = bundles::open(home, run)?;
    let mut others = if run == "last" { home.last_of_other_terminals() } else { Vec::new() };
    others.retain(|id| home.resolve(id).is_ok_and(|folder| folder != bundle.folder()));
    others.retain(|id| {
        !bundles::open(home, id)
            .and_then(|other| waiting(home, other))
            .is_ok_and(|work| work == Waiting::default())
    });
    if others.is_empty() {
        return Ok(bundle);
    }
    let message = format!(
        "`last` could be {} or {}, which other terminals have started here",
        bundle.origin()?.run_id,
        others.join(" or ")
    );
    Err(Refusal::new(message).help("name one; `proofrange runs` says what each has").into())
}

/// The paths as the workspace has them. Each must select something, and counts from the current folder if
/// that lies in the workspace's own.
pub fn paths_in(edits: &Edits, paths: &[PathBuf]) -> Result<Vec<PathBuf>, Failure> {
    let here = std::env::current_dir()?;
    let from_here = |path: &PathBuf| {
        let origin = edits.origin().filter(|origin| here.starts_with(origin) || path.is_absolute())?;
        Some(sandbox::rooted(&here.join(path)).strip_prefix(origin).ok()?.to_owned())
    };
    let in_workspace = |path: &PathBuf| {
        let plain = path.components().filter(|part| *part != Component::CurDir).collect();
        let mut readings = from_here(path).into_iter().chain([plain]);
        readings.find(|path| edits.all.iter().any(|edit| edit.path.starts_with(path))).ok_or_else(|| {
            Failure::new(format!(
                "the agent changed nothing at {}; paths are relative to the workspace",
                path.display()
            ))
        })
    };
    paths.iter().map(in_workspace).collect()
}

/// The bundle of a run to go on from. It is refused unless its changes can be read and trusted.
pub fn earlier_run(home: &Home, run: &str) -> Result<Bundle, Refusal> {
    let refused = |cause: &dyn std::fmt::Display| Refusal::new(format!("cannot go on from {run}: {cause}"));
    let folder = home.resolve(run).map_err(|error| refused(&error))?;
    edits_of(home, Bundle::at(folder.clone())).map_err(|failure| refused(&failure))?;
    Ok(Bundle::at(folder))
}
