//! Git LFS, which commits a pointer in place of a file, and keeps the content in a store of its own.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::git::{self, in_repository};
use crate::refs::is_id;

/// Where the store is in a repository, unless its settings say.
const FOLDER: &str = "lfs";
/// No pointer is longer.
pub const MAX_POINTER: usize = 1024;

/// What is committed in place of this content.
pub(crate) fn pointer(content: &[u8]) -> String {
    let (digest, size) = (evidence::digest(content), content.len());
    format!("version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {size}\n")
}

/// The path from a repository's folder to the content, if this blob is a pointer.
pub fn object_named_by(blob: &[u8]) -> Option<PathBuf> {
    let text = str::from_utf8(blob).ok().filter(|text| text.len() <= MAX_POINTER)?;
    object_path(text.lines().find_map(|line| line.strip_prefix("oid sha256:"))?)
}

fn object_path(digest: &str) -> Option<PathBuf> {
    is_id(digest).then_some([FOLDER, "objects", digest.get(..2)?, digest.get(2..4)?, digest].iter().collect())
}

/// The usual path of the object at this path from a repository's folder, if it is one. The store may have any
/// name there, but a submodule's is not this repository's.
pub(crate) fn object_at(inside: &Path) -> Option<PathBuf> {
    let usual = object_path(inside.file_name()?.to_str()?)?;
    (inside.ends_with(usual.strip_prefix(FOLDER).ok()?) && !inside.starts_with("modules")).then_some(usual)
}

/// The store of one of the user's repositories.
pub struct Store(pub PathBuf);

impl Store {
    pub fn of(repository: &Path) -> io::Result<Self> {
        let shared = git::path_from(in_repository(repository), &["--git-common-dir"]);
        let shared = shared.ok_or_else(|| io::Error::other("git does not find the repository"))?;
        let chosen = ["config", "--default", FOLDER, "lfs.storage"];
        Ok(Self(shared.join(git::line(in_repository(repository).args(chosen))?)))
    }

    /// Where it has the object that would be at this path from the repository's folder.
    pub(crate) fn place_of(&self, object: &Path) -> PathBuf {
        self.0.join(object.strip_prefix(FOLDER).unwrap_or(object))
    }

    /// Adds the object unless it is there. `write` makes the file, which is taken only if it fits its name.
    pub(crate) fn add(&self, object: &Path, write: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
        let place = self.place_of(object);
        let Some(folder) = place.parent().filter(|_| !place.exists()) else { return Ok(()) };
        let drafts = self.0.join("tmp");
        [folder, &drafts].into_iter().try_for_each(fs::create_dir_all)?;
        let drafts = tempfile::tempdir_in(drafts)?;
        let draft = drafts.path().join("object");
        write(&draft)?;
        if !place.ends_with(digest_of(&draft)?) {
            return Err(io::Error::other("its content does not fit its name"));
        }
        File::open(&draft)?.sync_all()?;
        fs::rename(draft, place)
    }
}

fn digest_of(file: &Path) -> io::Result<String> {
    let (mut file, mut hash) = (BufReader::new(File::open(file)?), Sha256::new());
    while let block @ [_, ..] = file.fill_buf()? {
        hash.update(block);
        let length = block.len();
        file.consume(length);
    }
    Ok(hex::encode(hash.finalize()))
}
