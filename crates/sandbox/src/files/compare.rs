//! Finds what a host has changed in its tree since the start.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;
use sha2::{Digest, Sha256};

use super::copier::pass;
use super::facts::{Facts, FileKind, Known, MAX_HASHED, keeps_change_times};
use super::folder::Files;
use super::listing::{Listing, each_folder};
use super::lower::OPAQUE;
use super::manifest::Manifest;
use super::open::{MAX_PATH, open_beneath, open_folder};
use super::remove::needs_reclaiming;
use super::reuse::Untouched;
use super::walk::{Entry, Visit, walk};

/// A path that differs from the manifest.
pub struct Changed {
    pub path: PathBuf,
    /// `None` if it was added.
    pub before: Option<Facts>,
    /// `None` if it was removed.
    pub after: Option<Facts>,
}

/// How a tree differs from its manifest.
#[derive(Default)]
pub struct Comparison {
    /// In no fixed order.
    pub changes: Vec<Changed>,
    /// How many paths were too long to read.
    pub too_long: u64,
    /// Something in it has an owner or a mode that keeps this user from reading or removing it.
    pub is_locked: bool,
    pub untouched: Untouched,
}

struct Comparing<'a> {
    manifest: &'a Manifest,
    was_restarted: bool,
    keeps_change_times: bool,
    user: u32,
}

impl Manifest {
    /// Each change under `root`.
    ///
    /// After a restart of the machine, a file that the host never touched may have lost the content that
    /// was copied into it. Its stamp still shows that it is no change.
    pub fn compare(&self, root: &Path, was_restarted: bool) -> io::Result<Comparison> {
        self.uncover(root)?;
        let (keeps_change_times, user) = (keeps_change_times(root)?, rustix::process::geteuid().as_raw());
        let comparing = Comparing { manifest: self, was_restarted, keeps_change_times, user };
        let (mut all, mut seen) = (Comparison::default(), HashSet::new());
        for (folder, (found, inner)) in each_folder(root, |listing, inner| comparing.folder(listing, inner))?
        {
            all.changes.extend(found.changes);
            all.too_long += found.too_long;
            all.is_locked |= found.is_locked;
            all.untouched.0.extend(inner.map(|inner| (folder.as_os_str().to_owned(), inner)));
            seen.insert(folder.into_os_string());
        }
        for (folder, files) in self.folders.iter().filter(|(folder, _)| !seen.contains(folder.as_os_str())) {
            all.changes.extend(files.iter().filter_map(|(name, old)| self.removal(folder.join(name), old)));
        }
        Ok(all)
    }

    /// The change for a file that the tree lacks, unless an overlay still shows it from below.
    fn removal(&self, path: PathBuf, old: &Known) -> Option<Changed> {
        let still_shows = self.lower.as_ref().is_some_and(|lower| lower.shows(&path));
        (!still_shows).then(|| Changed { before: Some(self.facts_at_start(&path, old)), path, after: None })
    }

    /// Reads what a dead host's `upper` hides.
    fn uncover(&self, upper: &Path) -> io::Result<()> {
        let Some(lower) = &self.lower else { return Ok(()) };
        let mut covered = lower.covered();
        walk(upper, |visit| {
            let Visit::Entry(entry) = visit else { return Ok(true) };
            let covers = match open_folder(entry.parent, entry.name)? {
                Some(folder) => {
                    self.known(entry.path).is_some()
                        || rustix::fs::fgetxattr(folder, OPAQUE, &mut [0; 8]).is_ok()
                }
                None => true,
            };
            covered.extend(covers.then(|| entry.path.to_owned()));
            Ok(entry.path.as_os_str().len() <= MAX_PATH)
        })
    }

    /// A file under an overlay is hashed now. It has no hash if the operator has changed it since.
    fn facts_at_start(&self, path: &Path, known: &Known) -> Facts {
        let of_lower = || {
            let lower = self.lower.as_ref().filter(|_| known.is_below && known.facts.size <= MAX_HASHED)?;
            let whole = lower.folder.join(path);
            let hash = match known.facts.kind {
                FileKind::Link => {
                    Sha256::digest(whole.read_link().ok()?.as_os_str().as_encoded_bytes()).into()
                }
                _ => pass(open_beneath(File::open(&lower.folder).ok()?, path).ok()?, io::sink()).ok()?,
            };
            (Known::below(&rustix::fs::lstat(whole).ok()?).stamp == known.stamp).then_some(hash)
        };
        Facts { hash: known.facts.hash.or_else(of_lower), ..known.facts }
    }
}

impl Comparing<'_> {
    /// If no entry but a folder has been touched, it also gives the names of the folders.
    fn folder(
        &self,
        listing: &Listing<'_>,
        inner: &mut Vec<PathBuf>,
    ) -> io::Result<(Comparison, Option<Vec<OsString>>)> {
        let (mut found, mut is_untouched) = (Comparison::default(), true);
        let mut known = self.manifest.folders.get(listing.path).into_iter().flat_map(Files::iter).peekable();
        let removal = |(name, old)| self.manifest.removal(listing.path.join(name), old);
        listing.visit(|entry| {
            found.is_locked |= self.user != 0 && needs_reclaiming(entry.stat, self.user);
            match entry.kind() {
                _ if entry.path.as_os_str().len() > MAX_PATH => found.too_long += 1,
                FileType::Directory => inner.push(entry.path.to_owned()),
                // It is an overlay's mark for a removed file.
                FileType::CharacterDevice => is_untouched = false,
                _ => {
                    while let Some(gone) = known.next_if(|(name, _)| *name < entry.name) {
                        found.changes.extend(removal(gone));
                    }
                    let old = known.next_if(|(name, _)| *name == entry.name).map(|(_, old)| old);
                    is_untouched &= old.is_some_and(|old| old.is_untouched(entry.stat, self.manifest.began));
                    found.changes.extend(self.file(entry, old)?);
                }
            }
            Ok(())
        })?;
        found.changes.extend(known.filter_map(removal));
        is_untouched &= found.changes.is_empty() && found.too_long == 0;
        let names = || inner.iter().filter_map(|path| Some(path.file_name()?.to_owned())).collect();
        Ok((found, is_untouched.then(names)))
    }

    fn file(&self, entry: &Entry<'_>, old: Option<&Known>) -> io::Result<Option<Changed>> {
        let Known { facts: mut after, stamp, .. } = Known::new(entry.stat, None);
        let changed = |before, after| Changed { path: entry.path.to_owned(), before, after: Some(after) };
        let Some(old) = old else { return Ok(Some(changed(None, after))) };
        let is_alike =
            (old.facts.kind, old.facts.mode, old.facts.size) == (after.kind, after.mode, after.size);
        let is_stamp_enough =
            old.facts.hash.is_none() || (self.keeps_change_times && stamp.is_before(self.manifest.began));
        if old.stamp == stamp && (self.was_restarted || (is_alike && is_stamp_enough)) {
            return Ok(None);
        }
        let before = self.manifest.facts_at_start(entry.path, old);
        if is_alike && before.hash.is_some() {
            after.hash = hash(entry)?;
        }
        Ok((after.hash.is_none() || after.hash != before.hash).then(|| changed(Some(before), after)))
    }
}

fn hash(entry: &Entry<'_>) -> io::Result<Option<[u8; 32]>> {
    Ok(match entry.kind() {
        FileType::Symlink => Some(
            Sha256::digest(rustix::fs::readlinkat(entry.parent, entry.name, Vec::new())?.as_bytes()).into(),
        ),
        FileType::RegularFile => Some(pass(open_beneath(entry.parent, Path::new(entry.name))?, io::sink())?),
        _ => None,
    })
}
