//! Opens what lies in a folder that may have come from anyone, and nothing outside it.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags};

/// Opens whatever is at `path` under `top`, one step at a time, so that no link is followed.
fn reach(top: &Path, path: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let mut reached = rustix::fs::open(Path::new(".").join(top), flags | OFlags::DIRECTORY, Mode::empty())?;
    for step in path.components() {
        let Component::Normal(name) = step else {
            return Err(io::Error::other("it leads out of its folder"));
        };
        reached = rustix::fs::openat(reached, name, flags | OFlags::NOFOLLOW, Mode::empty())?;
    }
    Ok(reached)
}

/// Opens a plain file under `top`. A link on the way to it is not followed, and a pipe is not waited for.
pub fn open_inside(top: &Path, path: &Path) -> io::Result<File> {
    let file = File::from(reach(top, path)?);
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("not a plain file"));
    }
    Ok(file)
}

/// The name and the type of each entry of a folder under `top`. No link is followed.
pub(super) fn list_inside(top: &Path, path: &Path) -> io::Result<Vec<(OsString, FileType)>> {
    let (folder, mut entries) = (reach(top, path)?, Vec::new());
    for entry in Dir::read_from(&folder)? {
        let entry = entry?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name == "." || name == ".." {
            continue;
        }
        let kind = match entry.file_type() {
            // Some file systems leave the type out of a listing.
            FileType::Unknown => {
                FileType::from_raw_mode(rustix::fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode)
            }
            kind => kind,
        };
        entries.push((name.to_owned(), kind));
    }
    Ok(entries)
}

/// Reads the whole of a plain file under `top`, as [`open_inside`] opens it.
pub fn read_inside(top: &Path, name: &str) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_inside(top, Path::new(name))?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Fails if one of the folder's own entries is a link, a pipe or a device. Evidence never holds one.
pub fn check_plain(folder: &Path) -> io::Result<()> {
    check_entries(&list_inside(folder, Path::new(""))?)
}

pub(super) fn check_entries(entries: &[(OsString, FileType)]) -> io::Result<()> {
    match entries.iter().find(|(_, kind)| !kind.is_file() && !kind.is_dir()) {
        Some((name, _)) => {
            Err(io::Error::other(format!("`{}` in it is a link, a pipe or a device", name.display())))
        }
        None => Ok(()),
    }
}
