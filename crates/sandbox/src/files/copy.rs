//! Makes a host's private tree from a folder: a whole copy, or the upper layer of an overlay.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, Stat};
use rustix::process::{getegid, geteuid};

use super::copier::Copier;
use super::facts::Known;
use super::found::{Found, is_readable};
use super::lower::Lower;
use super::manifest::Manifest;
use super::open::MAX_PATH;
use super::parallel;
use super::walk::{Entry, Visit, at_fault, walk};

/// A file that has gone and come back this often is a passing one.
const MAX_TRIES: usize = 5;

/// What a copy does with a path. Each text is the reason.
pub enum Treatment {
    Copy,
    Withhold(&'static str),
    /// A file gets this content in place of its own.
    Replace(Vec<u8>, String),
}

/// A path that the copy does not have as it was, and why.
#[derive(Clone, Debug)]
pub struct Left {
    pub path: PathBuf,
    pub why: String,
    /// The copy has something in its place.
    pub is_replaced: bool,
}

impl Left {
    /// A path that the copy does not have.
    pub fn withheld(path: &Path, why: &str) -> Self {
        Self { path: path.to_owned(), why: why.to_owned(), is_replaced: false }
    }

    /// A path at which the copy has something else.
    pub fn replaced(path: &Path, why: &str) -> Self {
        Self { is_replaced: true, ..Self::withheld(path, why) }
    }
}

impl Treatment {
    /// What there is to tell of a path that is treated so.
    pub fn left(&self, path: &Path) -> Option<Left> {
        match self {
            Self::Copy => None,
            Self::Withhold(why) => Some(Left::withheld(path, why)),
            Self::Replace(_, why) => Some(Left::replaced(path, why)),
        }
    }
}

/// Copies `from` to the new folder `to`, whose files `owner` then owns. Stops past `room` bytes.
///
/// `treat` is asked about each folder and file. Sockets, pipes and devices are always left out.
pub fn copy_tree(
    from: Option<&Path>,
    to: &Path,
    owner: Option<u32>,
    room: u64,
    treat: impl Fn(&Found<'_>) -> io::Result<Treatment> + Sync,
) -> io::Result<(Manifest, Vec<Left>)> {
    let copier = new_top(to, owner, room)?;
    let Some(from) = from else { return Ok(Default::default()) };
    Tree { from, top: File::open(from)?, copier, treat: &treat, is_layer: false }.make()
}

/// Like [`copy_tree`], but `to` gets only what an overlay cannot show as it is in `from`.
pub fn layer_tree(
    from: &Path,
    to: &Path,
    owner: Option<u32>,
    room: u64,
    treat: impl Fn(&Found<'_>) -> io::Result<Treatment> + Sync,
) -> io::Result<(Manifest, Vec<Left>)> {
    super::overlay::check(from, to)?;
    let copier = new_top(to, owner, room)?;
    let (mut manifest, left) =
        Tree { from, top: File::open(from)?, copier, treat: &treat, is_layer: true }.make()?;
    manifest.lower = Some(Lower::new(from, owner, left.iter().map(|left| left.path.clone())));
    Ok((manifest, left))
}

/// Like [`copy_tree`], but it is an error if anything is left out.
pub(crate) fn copy_whole(from: &Path, to: &Path, owner: Option<u32>, room: u64) -> io::Result<Manifest> {
    let (manifest, left) = copy_tree(Some(from), to, owner, room, |_| Ok(Treatment::Copy))?;
    match left.first() {
        Some(left) => Err(io::Error::other(format!("{}: {}", left.path.display(), left.why))),
        None => Ok(manifest),
    }
}

fn new_top(to: &Path, owner: Option<u32>, room: u64) -> io::Result<Copier> {
    fs::create_dir(to)?;
    std::os::unix::fs::chown(to, owner, owner)?;
    Copier::into(to, owner, room)
}

struct Tree<'a> {
    from: &'a Path,
    top: File,
    copier: Copier,
    treat: &'a (dyn Fn(&Found<'_>) -> io::Result<Treatment> + Sync),
    is_layer: bool,
}

impl Tree<'_> {
    fn make(&self) -> io::Result<(Manifest, Vec<Left>)> {
        let (mut left, own) = (Vec::new(), (geteuid().as_raw(), getegid().as_raw()));
        // A host could not write over what belongs to another, so that is copied in any case.
        let stays = |stat: &Stat| self.is_layer && (stat.st_uid, stat.st_gid) == own;
        let find = |hand_over: &mut dyn FnMut((PathBuf, Stat)) -> io::Result<()>| {
            walk(self.from, |visit| {
                let Visit::Entry(entry) = visit else { return Ok(true) };
                match self.reason_to_leave(&entry)? {
                    Some(why) => {
                        left.push(Left::withheld(entry.path, why));
                        return Ok(false);
                    }
                    None if entry.kind() != FileType::Directory => {
                        hand_over((entry.path.to_owned(), *entry.stat))?
                    }
                    None if !self.is_layer => self.copier.folder(entry.path, entry.stat)?,
                    None if stays(entry.stat) => {}
                    None => _ = self.copier.way_to(entry.path, self.from)?,
                }
                Ok(true)
            })
        };
        let mut done = parallel::map_in_order(find, |(path, stat)| {
            match self.settled_file(&path, stat, stays(&stat)) {
                Ok((known, left)) => Ok((path, known, left)),
                Err(error) => Err(at_fault(&self.from.join(path), &error)),
            }
        })?;
        left.extend(done.iter_mut().filter_map(|(_, _, left)| left.take()));
        left.sort_by(|a, b| a.path.cmp(&b.path));
        // The manifest holds files and links, as git does, and no folders.
        let files = done.into_iter().filter_map(|(path, known, _)| Some((path, known?))).collect();
        Ok((Manifest { files, lower: None }, left))
    }

    /// All that can be told without a file's content.
    fn reason_to_leave(&self, entry: &Entry<'_>) -> io::Result<Option<&'static str>> {
        Ok(match entry.kind() {
            _ if entry.path.as_os_str().len() > MAX_PATH => Some("its path is too long"),
            FileType::Directory | FileType::RegularFile if !is_readable(entry) => {
                Some("this user cannot read it")
            }
            FileType::Symlink | FileType::RegularFile => None,
            FileType::Directory => {
                let path = self.from.join(entry.path);
                match (self.treat)(&Found::new(&path, entry.stat, entry.parent, Path::new(entry.name)))? {
                    Treatment::Withhold(why) => Some(why),
                    _ => None,
                }
            }
            _ => Some("it is a socket, a pipe or a device"),
        })
    }

    /// A watcher or an editor may remove or replace a file at any moment. One that has gone is passed over.
    fn settled_file(
        &self,
        path: &Path,
        mut stat: Stat,
        stays: bool,
    ) -> io::Result<(Option<Known>, Option<Left>)> {
        for _ in 0..MAX_TRIES {
            match self.file(path, &stat, stays) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => self.copier.remove(path)?,
                done => return done,
            }
            let is_copied = |now: &Stat| {
                matches!(FileType::from_raw_mode(now.st_mode), FileType::RegularFile | FileType::Symlink)
            };
            match rustix::fs::lstat(self.from.join(path)).ok().filter(is_copied) {
                Some(now) => stat = now,
                None => break,
            }
        }
        Ok((None, None))
    }

    fn file(&self, path: &Path, stat: &Stat, stays: bool) -> io::Result<(Option<Known>, Option<Left>)> {
        let whole = self.from.join(path);
        let found = Found::new(&whole, stat, self.top.as_fd(), path);
        let treatment = if found.is_file() { (self.treat)(&found)? } else { Treatment::Copy };
        found.failure()?;
        let content = match &treatment {
            Treatment::Withhold(_) => return Ok((None, treatment.left(path))),
            Treatment::Copy if stays => return Ok((Some(Known::below(stat)), None)),
            Treatment::Copy => None,
            Treatment::Replace(bytes, _) => Some(bytes.as_slice()),
        };
        if let Some(folder) = path.parent().filter(|_| self.is_layer) {
            self.copier.way_to(folder, self.from)?;
        }
        Ok((Some(self.copier.copy(&found, path, content)?), treatment.left(path)))
    }
}
