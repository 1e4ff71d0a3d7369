//! The changes that a run's agent made to its workspace.

use std::path::{Component, PathBuf};

use control::{Home, Live};
use edits::Edits;
use evidence::Bundle;
use range::Refusal;

use super::bundles;
use crate::failure::Failure;
use crate::recovery;

/// The edits of a run that has ended, however it did.
pub fn edits_of(home: &Home, bundle: Bundle) -> Result<Edits, Failure> {
    recovery::wait_for(home, bundle.folder());
    if Live::with_bundle(home, bundle.folder()).is_some() {
        return Err(Failure::new("the run is still going; its changes can be read once it has ended"));
    }
    Ok(range::edits_of(bundle, home)?)
}

/// The edits of the run that is named, and `paths` in their plain form. Each must select something.
pub fn open(home: &Home, run: &str, paths: &[PathBuf]) -> Result<(Edits, Vec<PathBuf>), Failure> {
    let edits = edits_of(home, bundles::open(home, run)?)?;
    let plain = |path: &PathBuf| path.components().filter(|part| *part != Component::CurDir).collect();
    let paths: Vec<PathBuf> = paths.iter().map(plain).collect();
    match paths.iter().find(|path| !edits.all.iter().any(|edit| edit.path.starts_with(path))) {
        Some(path) => Err(Failure::new(format!(
            "the agent changed nothing at {}; paths are relative to the workspace",
            path.display()
        ))),
        None => Ok((edits, paths)),
    }
}

/// The bundle of a run to go on from. It is refused unless its changes can be read and trusted.
pub fn earlier_run(home: &Home, run: &str) -> Result<Bundle, Refusal> {
    let refused = |cause: &dyn std::fmt::Display| Refusal::new(format!("cannot go on from {run}: {cause}"));
    let folder = home.resolve(run).map_err(|error| refused(&error))?;
    edits_of(home, Bundle::at(folder.clone())).map_err(|failure| refused(&failure))?;
    Ok(Bundle::at(folder))
}
