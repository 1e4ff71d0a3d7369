//! Reads a tree one folder at a time, with the folders shared among the machine's cores.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags, RawDir, ResolveFlags, Stat};
use rustix::io::Errno;

use super::open::way_from_the_top;
use super::parallel;
use super::walk::{Entry, at_fault};

/// A tree with fewer folders at each depth starts no thread.
const FOLDERS_AT_ONCE: usize = 32;

/// A folder, and what it held a moment ago.
pub(super) struct Listing<'a> {
    /// From the top of its tree.
    pub path: &'a Path,
    pub folder: File,
    /// In the order of their names.
    entries: Vec<(OsString, Stat)>,
}

impl<'a> Listing<'a> {
    /// `None` if the folder has gone, or a link is on the way to it. An entry that vanishes is passed over.
    pub fn of(top: &File, path: &'a Path) -> io::Result<Option<Self>> {
        Self::of_some(top, path, names_in)
    }

    /// Like [`Self::of`], with only those entries whose names `pick` gives, in order, once it has the folder.
    pub fn of_some(
        top: &File,
        path: &'a Path,
        pick: impl FnOnce(&File) -> io::Result<Vec<OsString>>,
    ) -> io::Result<Option<Self>> {
        let (flags, resolve) = (
            OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC,
            ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS,
        );
        let folder = match rustix::fs::openat2(top, way_from_the_top(path), flags, Mode::empty(), resolve) {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => return Ok(None),
            folder => File::from(folder?),
        };
        let names = pick(&folder)?;
        let mut entries = Vec::with_capacity(names.len());
        for name in names {
            match rustix::fs::statat(&folder, &name, AtFlags::SYMLINK_NOFOLLOW) {
                Err(Errno::NOENT) => {}
                stat => entries.push((name, stat?)),
            }
        }
        Ok(Some(Self { path, folder, entries }))
    }

    /// Calls `act` on each entry, in the order of their names.
    pub fn visit(&self, mut act: impl FnMut(&Entry<'_>) -> io::Result<()>) -> io::Result<()> {
        let mut path = self.path.as_os_str().as_bytes().to_vec();
        path.extend((!path.is_empty()).then_some(b'/'));
        let length = path.len();
        self.entries.iter().try_for_each(|(name, stat)| {
            path.truncate(length);
            path.extend(name.as_bytes());
            act(&Entry { parent: self.folder.as_fd(), name, path: OsStr::from_bytes(&path).as_ref(), stat })
        })
    }

    pub fn stat_of(&self, name: &OsStr) -> Option<&Stat> {
        let at = self.entries.binary_search_by(|(own, _)| own.as_os_str().cmp(name)).ok()?;
        self.entries.get(at).map(|(_, stat)| stat)
    }
}

pub(super) fn names_in(folder: &File) -> io::Result<Vec<OsString>> {
    let (mut names, mut buffer) = (Vec::new(), [MaybeUninit::uninit(); 32 << 10]);
    let mut entries = RawDir::new(folder, &mut buffer);
    while let Some(entry) = entries.next().filter(|entry| !matches!(entry, Err(Errno::NOENT))) {
        match entry?.file_name().to_bytes() {
            b"." | b".." => {}
            name => names.push(OsStr::from_bytes(name).to_owned()),
        }
    }
    names.sort_unstable();
    Ok(names)
}

/// Calls `work` on `root`, and on each folder that a call adds to its second argument. A folder comes before
/// those in it. An error names the folder that it came from.
pub(super) fn each_folder<Done: Send>(
    root: &Path,
    work: impl Fn(&Listing<'_>, &mut Vec<PathBuf>) -> io::Result<Done> + Sync,
) -> io::Result<Vec<(PathBuf, Done)>> {
    let top = File::open(root).map_err(|error| at_fault(root, &error))?;
    let (mut all, mut waiting) = (Vec::new(), vec![PathBuf::new()]);
    while !waiting.is_empty() {
        let level = parallel::map(std::mem::take(&mut waiting), FOLDERS_AT_ONCE, |path| {
            let mut inner = Vec::new();
            let done = Listing::of(&top, &path)
                .and_then(|listing| listing.map(|listing| work(&listing, &mut inner)).transpose())
                .map_err(|error| at_fault(&root.join(&path), &error))?;
            Ok((done.map(|done| (path, done)), inner))
        })?;
        for (done, inner) in level {
            all.extend(done);
            waiting.extend(inner);
        }
    }
    Ok(all)
}
