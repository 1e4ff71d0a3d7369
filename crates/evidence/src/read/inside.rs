//! Opens what lies in a folder that may have come from anyone, and nothing outside it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path};

use rustix::fs::{Mode, OFlags};

/// Opens a plain file under `top`. A link on the way to it is not followed, and a pipe is not waited for.
pub fn open_inside(top: &Path, path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let mut reached = rustix::fs::open(Path::new(".").join(top), flags | OFlags::DIRECTORY, Mode::empty())?;
    for step in path.components() {
        let Component::Normal(name) = step else {
            return Err(io::Error::other("it leads out of its folder"));
        };
        reached = rustix::fs::openat(reached, name, flags | OFlags::NOFOLLOW, Mode::empty())?;
    }
    let file = File::from(reached);
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("not a plain file"));
    }
    Ok(file)
}

pub fn read_inside(top: &Path, name: &str) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_inside(top, Path::new(name))?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Fails if one of the folder's own entries is a link, a pipe or a device, as none in evidence is.
pub fn check_plain(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let kind = entry.file_type()?;
        if !kind.is_file() && !kind.is_dir() {
            let name = entry.file_name();
            return Err(io::Error::other(format!(
                "`{}` in it is a link, a pipe or a device",
                name.display()
            )));
        }
    }
    Ok(())
}
