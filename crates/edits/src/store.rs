//! Reads the content of a version, wherever it is kept.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use evidence::{Bundle, STREAM_CAP};

use crate::originals::{self, ORIGINALS};
use crate::version::{self, Place};
use crate::{Edits, Kind, Version};

/// Where a folder of kept edits has the list of them, and the files as the run left them.
pub(crate) const LIST: &str = "edits.json";
pub(crate) const WORKSPACE: &str = "host/workspace";

#[derive(Clone, Default)]
pub(crate) struct Store {
    pub bundle: Option<Rc<Bundle>>,
    folder: Option<PathBuf>,
    originals: Rc<OnceCell<Option<originals::Reader>>>,
}

impl Store {
    pub fn new(bundle: Option<Bundle>, folder: Option<&Path>) -> Self {
        Self { bundle: bundle.map(Rc::new), folder: folder.map(Path::to_owned), originals: Rc::default() }
    }

    fn original(&self, digest: &str) -> Option<Vec<u8>> {
        let open = || originals::Reader::open(&self.folder.as_ref()?.join(ORIGINALS)).ok();
        self.originals.get_or_init(open).as_ref()?.read(digest)
    }
}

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

impl Edits {
    /// All of a version of the file at `path`. `None` if it was not kept, or is too large to hold.
    pub fn bytes(&self, path: &Path, version: &Version) -> Option<Vec<u8>> {
        self.open(path, version).and_then(Source::into_bytes).ok()
    }

    pub(crate) fn open(&self, path: &Path, version: &Version) -> io::Result<Source> {
        let lost = || io::Error::new(io::ErrorKind::NotFound, "its content was not kept");
        match &version.place {
            Place::Bundle(content) => {
                Ok(Source::Bytes(self.store.bundle.as_ref().ok_or_else(lost)?.read(content)?))
            }
            Place::Workspace => {
                Source::at(&self.store.folder.as_ref().ok_or_else(lost)?.join(WORKSPACE), path, version.kind)
            }
            Place::Start => self.earlier(path, version).map(Source::Bytes).ok_or_else(lost),
            Place::Nowhere => Err(lost()),
        }
    }

    /// The user's own file counts only if its digest shows that it is what the agent saw, and so is
    /// neither a later edit nor a withheld secret.
    fn earlier(&self, path: &Path, version: &Version) -> Option<Vec<u8>> {
        let digest = version.digest.as_ref()?;
        self.store.original(digest).or_else(|| {
            let bytes = Source::at(self.run.origin.as_ref()?, path, version.kind).ok()?.into_bytes().ok()?;
            (evidence::digest(&bytes) == *digest).then_some(bytes)
        })
    }

    /// The same version, with its digest if its content can be read.
    pub(crate) fn with_digest(&self, path: &Path, version: &Version) -> Version {
        let read = || self.open(path, version).and_then(|source| source.digest()).ok();
        Version { digest: version.digest.clone().or_else(read), ..version.clone() }
    }

    /// The edits that [`Self::save`] has listed in `folder`.
    pub(crate) fn load(folder: &Path, bundle: Option<Bundle>) -> io::Result<Self> {
        let edits: Self = serde_json::from_slice(&fs::read(folder.join(LIST))?)?;
        Ok(Self { store: Store::new(bundle, Some(folder)), ..edits })
    }

    pub(crate) fn save(&self, folder: &Path) -> io::Result<()> {
        evidence::durable::replace(&folder.join(LIST), &serde_json::to_vec(self)?)
    }
}
