//! Where a host on this machine's system has its home folder and its workspace.

use std::path::{Path, PathBuf};

use contract::Host;
use sandbox::User;

/// Nothing of the user's can lie in these inside a host.
const OWN_TREES: &[&str] = &["/dev", "/etc", "/proc", "/sys", "/verify", "/workspace"];
/// It can lie in these, but not take their place.
const OWN_FOLDERS: &[&str] = &["/home/agent", "/run", "/tmp", "/usr", "/var/tmp"];

fn is_free(path: &Path) -> bool {
    path.is_absolute()
        && path.to_str().is_some_and(|text| !text.contains([':', '\n']))
        && !OWN_TREES.iter().any(|own| path.starts_with(own))
        && !OWN_FOLDERS.iter().any(|own| Path::new(own).starts_with(path))
}

/// The host's home folder. With anything inherited it has the path of the user's own, since their tools and
/// their build caches are full of that path. It is still private, and starts empty.
pub(crate) fn home(host: &Host, user: User) -> PathBuf {
    let own = std::env::home_dir().filter(|_| host.inherits.any()).map(|home| sandbox::rooted(&home));
    let can_be_private = |home: &PathBuf| {
        is_free(home) && !home.starts_with("/usr") && !host.mounts.iter().any(|mount| home.starts_with(mount))
    };
    own.filter(can_be_private).unwrap_or_else(|| user.home().into())
}

/// The path that the workspace has on this machine, if the host can have it there too. A mount that holds it
/// stays as it is, read-only.
pub(super) fn own_path(host: &Host, home: &Path) -> Option<PathBuf> {
    let path = host
        .workspace
        .clone()
        .filter(|path| host.image.is_none() && is_free(path) && !home.starts_with(path))?;
    let mut shown = host.mounts.iter().chain(host.placed.iter().map(|(_, at)| at));
    let mut volumes = host.volumes.iter().map(|(_, at)| at);
    let is_taken = shown.any(|at| path.starts_with(at))
        || volumes.any(|at| path.starts_with(at) || at.starts_with(&path));
    (!is_taken).then_some(path)
}

/// The host's path for `path`, which may be one in the workspace as this machine has it.
pub(super) fn in_host(path: &Path, host: &Host, own_path: Option<&Path>) -> PathBuf {
    let origin = host.workspace.as_ref().filter(|_| own_path.is_none() && host.image.is_none());
    match origin.and_then(|origin| path.strip_prefix(origin).ok()) {
        Some(inside) => sandbox::rooted(&Path::new("/workspace").join(inside)),
        None => path.to_owned(),
    }
}
