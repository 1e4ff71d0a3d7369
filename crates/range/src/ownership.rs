//! Gives the files that the supervisor makes to a host's user.

use std::path::Path;
use std::{fs, io};

use sandbox::Ids;

pub(crate) fn make_folder(folder: &Path, ids: &Ids) -> io::Result<()> {
    fs::create_dir(folder)?;
    std::os::unix::fs::chown(folder, ids.owner(), ids.owner())
}

/// Hands a path that the supervisor has made, and the folders above it, to the host's user.
pub(crate) fn give(root: &Path, path: &Path, owner: Option<u32>) -> io::Result<()> {
    let mut steps = path.ancestors().filter(|_| owner.is_some());
    steps.try_for_each(|step| std::os::unix::fs::lchown(root.join(step), owner, owner))
}
