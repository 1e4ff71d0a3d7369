//! The content of a file or the target of a link, on its way from one place to another.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use evidence::STREAM_CAP;

use super::version::{self, Kind};

/// A file's content, or a link's target.
pub(crate) enum Source {
    Bytes(Vec<u8>),
    File(File),
}

impl Source {
    /// What `top` has at `path`. No link is followed.
    pub fn at(top: &Path, path: &Path, kind: Kind) -> io::Result<Self> {
        let top = File::open(top)?;
        match kind {
            Kind::File => Ok(Self::File(sandbox::open_beneath(top, path)?)),
            Kind::Link => {
                let above = sandbox::open_beneath(top, &Path::new(".").join(path).with_file_name("."))?;
                let target = rustix::fs::readlinkat(above, path.file_name().unwrap_or_default(), Vec::new())?;
                Ok(Self::Bytes(target.into_bytes()))
            }
            Kind::Special => Ok(Self::Bytes(Vec::new())),
        }
    }

    pub fn digest(&self) -> io::Result<String> {
        match self {
            Self::Bytes(bytes) => Ok(evidence::digest(bytes)),
            Self::File(file) => version::digest(file),
        }
    }

    /// All of it, unless it is too large to hold.
    pub fn into_bytes(self) -> io::Result<Vec<u8>> {
        match self {
            Self::Bytes(bytes) => Ok(bytes),
            Self::File(file) if file.metadata()?.len() > STREAM_CAP => {
                Err(io::ErrorKind::FileTooLarge.into())
            }
            Self::File(file) => {
                let mut bytes = Vec::new();
                file.take(STREAM_CAP).read_to_end(&mut bytes)?;
                Ok(bytes)
            }
        }
    }

    /// Makes the new file or link `to`. Its mode is `mode`, less the umask unless it is to be exact.
    pub fn write(self, to: &Path, kind: Kind, mode: u32, is_exact: bool) -> io::Result<()> {
        if kind == Kind::Link {
            return std::os::unix::fs::symlink(OsStr::from_bytes(&self.into_bytes()?), to);
        }
        let mut file = File::options().write(true).create_new(true).mode(mode).open(to)?;
        match self {
            Self::Bytes(bytes) => file.write_all(&bytes)?,
            Self::File(from) => sandbox::copy_sparsely(&from, &file, from.metadata()?.len())?,
        }
        if is_exact {
            file.set_permissions(fs::Permissions::from_mode(mode))?;
        }
        Ok(())
    }
}
