//! Writes in the tree of a host that is alive, and may move any folder or make a link of it at any moment.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Component, Path};

use rustix::fs::{AtFlags, CWD, Gid, Mode, Stat, Uid};
use rustix::io::Errno;

use super::open::open_folder;

/// Moves `new` to `path` under `root`, or with none removes what is there. It does neither unless `expects`
/// what is there now. Each step is from a folder that is open, so no link can lead it out of the tree.
pub fn put_beneath(
    root: impl AsFd,
    path: &Path,
    new: Option<&Path>,
    owner: Option<u32>,
    expects: impl FnOnce(Option<&Stat>) -> bool,
) -> io::Result<()> {
    let plain = |part| if let Component::Normal(name) = part { Some(name) } else { None };
    let names: Vec<&OsStr> = path.components().map(plain).collect::<Option<_>>().unwrap_or_default();
    let (name, above) = names.split_last().ok_or(io::ErrorKind::InvalidInput)?;
    let (mut folder, mut way) = (root.as_fd().try_clone_to_owned()?, Vec::new());
    for step in above {
        let inner = enter(&folder, step, owner)?;
        way.push((std::mem::replace(&mut folder, inner), *step));
    }
    // As in git, an empty folder gives way, and one that is emptied goes.
    _ = rustix::fs::unlinkat(&folder, *name, AtFlags::REMOVEDIR);
    let now = match rustix::fs::statat(&folder, *name, AtFlags::SYMLINK_NOFOLLOW) {
        Err(Errno::NOENT) => None,
        found => Some(found?),
    };
    if !expects(now.as_ref()) {
        return Err(io::Error::other("the agent has just changed it, or has a folder there"));
    }
    let Some(new) = new else {
        rustix::fs::unlinkat(&folder, *name, AtFlags::empty())?;
        _ = way
            .iter()
            .rev()
            .try_for_each(|(parent, name)| rustix::fs::unlinkat(parent, *name, AtFlags::REMOVEDIR));
        return Ok(());
    };
    std::os::unix::fs::lchown(new, owner, owner)?;
    Ok(rustix::fs::renameat(CWD, new, &folder, *name)?)
}

/// Makes the folder if it is not there.
fn enter(parent: &OwnedFd, name: &OsStr, owner: Option<u32>) -> io::Result<OwnedFd> {
    let is_new = rustix::fs::mkdirat(parent, name, Mode::from_raw_mode(0o755)).is_ok();
    let blocked = || io::Error::other("the agent has a file or a link where it needs a folder");
    let folder = open_folder(parent, name)?.ok_or_else(blocked)?;
    if let Some(owner) = owner.filter(|_| is_new) {
        rustix::fs::fchown(&folder, Some(Uid::from_raw(owner)), Some(Gid::from_raw(owner)))?;
    }
    Ok(folder)
}
