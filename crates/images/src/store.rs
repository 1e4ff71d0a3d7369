//! The cache's folders. A file gets its name only when it is whole.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

const MAX_JSON: u64 = 8 << 20;

pub(crate) struct Store(PathBuf);

/// The parts that an image is made of. Each is a digest, written as `sha256:…`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Recipe {
    pub manifest: String,
    pub config: String,
    pub layers: Vec<String>,
    /// The id that an engine had for it.
    #[serde(default)]
    pub sources: Vec<String>,
}

pub(crate) fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Gives the digest of all of `source`, and writes it to `copy` on the way.
pub(crate) fn digest_of(mut source: impl Read, mut copy: impl Write) -> io::Result<String> {
    let (mut hash, mut buffer) = (Sha256::new(), vec![0; 1 << 17]);
    loop {
        let length = source.read(&mut buffer)?;
        match buffer.get(..length).unwrap_or_default() {
            [] => return Ok(format!("sha256:{}", hex::encode(hash.finalize()))),
            chunk => {
                hash.update(chunk);
                copy.write_all(chunk)?;
            }
        }
    }
}

/// The hex digits of a digest, which can then stand in a path.
pub(crate) fn digits(digest: &str) -> io::Result<&str> {
    let digits = digest
        .strip_prefix("sha256:")
        .filter(|hex| hex.len() == 64 && hex.bytes().all(|b| b.is_ascii_hexdigit()));
    digits.ok_or_else(|| io::Error::other("it names a part by something other than a SHA-256"))
}

pub(crate) fn read_json<T: DeserializeOwned>(file: &Path) -> io::Result<T> {
    let read = File::open(file)
        .and_then(|file| Ok(serde_json::from_reader(io::BufReader::new(file.take(MAX_JSON)))?));
    read.map_err(|error| io::Error::other(format!("cannot read {}: {error}", file.display())))
}

/// Marks a part of the cache as used just now, which `prune` goes by. Gives whether it is there.
pub(crate) fn note_use(path: &Path) -> bool {
    let now = Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_NOW };
    let times = Timestamps { last_access: now, last_modification: now };
    rustix::fs::utimensat(CWD, path, &times, AtFlags::empty()).is_ok() || path.exists()
}

impl Store {
    pub fn open(folder: &Path) -> io::Result<Self> {
        for part in ["blobs", "pins", "layers", "locks", "builds"] {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(folder.join(part))?;
        }
        folder.canonicalize().map(Self)
    }

    pub fn blob(&self, digest: &str) -> io::Result<PathBuf> {
        Ok(self.0.join("blobs").join(digits(digest)?))
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn room(&self) -> io::Result<u64> {
        sandbox::room_for_an_image(&self.0)
    }

    pub fn scratch(&self) -> io::Result<NamedTempFile> {
        NamedTempFile::new_in(&self.0)
    }

    pub fn scratch_folder(&self) -> io::Result<tempfile::TempDir> {
        tempfile::tempdir_in(&self.0)
    }

    /// Waits until no other process makes the thing with this name. Many samples start on one image at once.
    pub fn lock(&self, name: &str) -> io::Result<File> {
        File::create(self.0.join("locks").join(name)).and_then(|file| file.lock().map(|()| file))
    }

    /// Stores a blob, and gives its digest.
    pub fn add(&self, source: impl Read) -> io::Result<String> {
        let mut file = self.scratch()?;
        let digest = digest_of(source, &mut file)?;
        file.as_file().sync_data()?;
        file.persist(self.blob(&digest)?)?;
        Ok(digest)
    }

    /// Stores a blob that must have this digest. `open` is not called if the blob is here already.
    pub fn add_as(&self, digest: &str, open: impl FnOnce() -> io::Result<File>) -> io::Result<PathBuf> {
        let path = self.blob(digest)?;
        if !path.exists() && self.add(open()?)? != digest {
            return Err(io::Error::other(format!("its part {digest} does not have that digest")));
        }
        Ok(path)
    }

    /// The recipe that is pinned under `key`, if all of its parts are still here.
    pub fn pinned(&self, key: &str) -> Option<Recipe> {
        let recipe: Recipe = self.read_pin(key)?;
        let is_here = |digest: &String| self.blob(digest).is_ok_and(|path| note_use(&path));
        let is_whole = recipe.layers.iter().chain([&recipe.config]).all(is_here);
        is_whole.then_some(recipe)
    }

    pub fn read_pin<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        Some(self.0.join("pins").join(key))
            .filter(|file| note_use(file))
            .and_then(|file| read_json(&file).ok())
    }

    pub fn pin(&self, key: &str, value: &impl Serialize) -> io::Result<()> {
        let mut file = self.scratch()?;
        file.write_all(&serde_json::to_vec(value)?)?;
        Ok(file.persist(self.0.join("pins").join(key)).map(drop)?)
    }
}
