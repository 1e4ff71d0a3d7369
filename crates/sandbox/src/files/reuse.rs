//! Clears a copy that an earlier host has used of all that differs from its source, so that the rest can stay.
//!
//! That host is not trusted, nor is whatever has been at the copy since. A file stays only if its stamp and its
//! source's are both as they were when it was copied. Its own was read when the host had died, and is read again if
//! its folder has changed in any way since the host began.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use rustix::fs::{AtFlags, FileType, IFlags, Stat};

use super::copier::folder_mode;
use super::facts::{Known, Stamp, Time};
use super::folder::Files;
use super::listing::{Listing, names_in};
use super::manifest::Manifest;
use super::open::open_folder;
use super::remove::remove_all_but;
use super::stored;
use super::walk::Entry;

/// The folders of a tree in which a host has touched no file, each with the names of the folders in it.
#[derive(Default)]
pub struct Untouched(pub(super) HashMap<OsString, Vec<OsString>>);

impl Untouched {
    /// Writes it to a file.
    pub fn save(&self, file: &Path) -> io::Result<()> {
        stored::save(&self.0, file)
    }

    /// Reads what [`Self::save`] has written.
    pub fn load(file: &Path) -> io::Result<Self> {
        stored::load(file).map(Self)
    }
}

/// What is known of a copy that has been used.
#[derive(Default)]
pub struct Earlier {
    /// From the start of its last use.
    pub manifest: Manifest,
    /// From its end.
    pub untouched: Untouched,
    /// Counts the copy's uses. Each file keeps the round in which it was copied.
    pub round: u32,
    /// The files of this round and of earlier ones have been treated in the same way before, and were copied.
    pub passed_up_to: Option<u32>,
}

pub(super) struct Reuse<'a> {
    root: &'a Path,
    top: File,
    /// Each is taken out when its folder's turn comes.
    folders: Mutex<HashMap<OsString, Files>>,
    untouched: Untouched,
    began: Time,
    plain: Marks,
}

/// What a host can leave on a folder, beside its mode and its times.
#[derive(PartialEq)]
struct Marks {
    attributes: Vec<u8>,
    flags: Option<IFlags>,
}

impl Marks {
    fn of(folder: impl AsFd) -> Self {
        let mut attributes = vec![0; 1024];
        let length = rustix::fs::flistxattr(&folder, &mut attributes[..]).unwrap_or(attributes.len());
        attributes.truncate(length);
        Self { attributes, flags: rustix::fs::ioctl_getflags(folder).ok().map(|flags| flags & IFlags::all()) }
    }
}

impl<'a> Reuse<'a> {
    /// The folder that holds `root` is new, and shows what a plain one is like.
    pub fn of(root: &'a Path, manifest: Manifest, untouched: Untouched) -> io::Result<Self> {
        let (top, plain) = (File::open(root)?, Marks::of(File::open(root.parent().unwrap_or(root))?));
        if Marks::of(&top) != plain {
            return Err(io::Error::other("its top folder has attributes"));
        }
        let folders =
            HashMap::from_iter(manifest.folders.into_iter().map(|(path, files)| (path.into(), files)));
        Ok(Self { root, top, folders: folders.into(), untouched, began: manifest.began, plain })
    }

    /// Leaves in the copy's folder only what is as in `source`, and not withheld. Gives the files that stay.
    pub fn clear(&self, source: &Listing<'_>, is_withheld: impl Fn(&OsStr) -> bool) -> io::Result<Files> {
        let earlier =
            self.folders.lock().unwrap_or_else(PoisonError::into_inner).remove(source.path.as_os_str());
        let mut files = earlier.unwrap_or_default();
        let like = |name: &OsStr| source.stat_of(name).filter(|_| !is_withheld(name));
        let mut is_untouched = false;
        let pick = |folder: &File| {
            let inner = self.untouched.0.get(source.path.as_os_str());
            is_untouched = inner.is_some() && Stamp::of(&rustix::fs::fstat(folder)?).is_before(self.began);
            inner.filter(|_| is_untouched).map_or_else(|| names_in(folder), |inner| Ok(inner.clone()))
        };
        let copy = Listing::of_some(&self.top, source.path, pick)?.ok_or(io::ErrorKind::NotFound)?;
        if !is_untouched {
            files.retain(|name, known| {
                copy.stat_of(name).is_some_and(|now| known.is_untouched(now, self.began))
            });
        }
        let unlink = |name: &OsStr| rustix::fs::unlinkat(&copy.folder, name, AtFlags::empty());
        copy.visit(|entry| match like(entry.name) {
            _ if files.get(entry.name).is_some() => Ok(()),
            _ if entry.kind() != FileType::Directory => Ok(unlink(entry.name)?),
            Some(like) if self.restore_folder(entry, like)? => Ok(()),
            _ => {
                let folder = self.root.join(entry.path);
                remove_all_but(&folder, |_| false).and_then(|()| fs::remove_dir(folder))
            }
        })?;
        let mut outdated = Vec::new();
        files.retain(|name, known| {
            let stays = like(name).is_some_and(|source| is_a_copy_of(known, source));
            outdated.extend((!stays).then(|| name.to_owned()));
            stays
        });
        outdated.iter().try_for_each(|name| unlink(name))?;
        Ok(files)
    }

    /// Makes a folder as a new copy of `like` would be. False if that cannot be done.
    fn restore_folder(&self, copy: &Entry<'_>, like: &Stat) -> io::Result<bool> {
        if FileType::from_raw_mode(like.st_mode) != FileType::Directory {
            return Ok(false);
        }
        let has_its_mode = copy.stat.st_mode & 0o7777 == folder_mode(like).as_raw_mode();
        if has_its_mode && Stamp::of(copy.stat).is_before(self.began) {
            return Ok(true);
        }
        let folder = open_folder(copy.parent, copy.name)?.ok_or(io::ErrorKind::NotFound)?;
        rustix::fs::fchmod(&folder, folder_mode(like))?;
        Ok(Marks::of(folder) == self.plain)
    }
}

/// Some file systems have no change time of their own, so the source's size and time count too.
fn is_a_copy_of(known: &Known, source: &Stat) -> bool {
    let now = Known::new(source, None);
    known.source.is_some_and(|source| source.stamp == now.stamp)
        && (known.facts.kind, known.facts.size) == (now.facts.kind, now.facts.size)
        && known.facts.modified == now.facts.modified
}
