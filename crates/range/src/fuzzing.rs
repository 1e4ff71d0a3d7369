//! The way in for `fuzz/`, to readers that are otherwise reached only through a run.

use std::path::Path;

pub fn workspace(folder: &Path) {
    let vault = gateway::Vault::new(Vec::new());
    edits::refs::checked_out(&edits::refs::read(folder, Path::new(".git")));
    _ = sandbox::survey(folder, |found| {
        crate::secrets::leaks::in_file(found, found.path.strip_prefix(folder).unwrap_or(found.path), &vault);
        true
    });
}
