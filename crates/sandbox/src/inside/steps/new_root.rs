//! Paths and overlays in the root that an init is building.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rustix::mount::MountFlags;

use super::staging::{DISK, NEW_ROOT, mount};
use crate::files::resolve_under;

/// Where the host's `path` is now. A link in an image leads to another place in that image, and never out
/// of it. Nothing runs in the host yet, so no link can change meanwhile.
pub(super) fn inside(path: impl AsRef<Path>) -> PathBuf {
    // No system call takes an empty path.
    resolve_under(Path::new(NEW_ROOT), path.as_ref()).unwrap_or_default()
}

/// Mounts at `at` the folder `upper` of the range's disk, over the `lower` ones. Of those, the lowest is first.
pub(super) fn lay(upper: &Path, lower: &[PathBuf], at: &Path, flags: MountFlags) -> io::Result<()> {
    let upper = Path::new(DISK).join(upper);
    let work = upper.with_extension("work");
    fs::create_dir_all(&upper).and_then(|()| fs::create_dir(&work))?;
    let lower = Vec::from_iter(lower.iter().rev().map(|folder| folder.to_string_lossy())).join(":");
    let [upper, work] = [&upper, &work].map(|folder| folder.display());
    mount(
        "overlay",
        at,
        flags,
        &format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr,volatile"),
    )
}
