//! Fills a host's tree from a folder: first all of its folders, and then the files that it lacks.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::{FileType, Stat};
use rustix::process::{getegid, geteuid};

use super::copier::Copier;
use super::facts::{Known, Source, Stamp, Time};
use super::folder::Files;
use super::found::{Found, is_readable};
use super::listing::{Listing, each_folder};
use super::manifest::Manifest;
use super::open::MAX_PATH;
use super::parallel;
use super::reuse::{Earlier, Reuse};
use super::treatment::{Left, Treatment};
use super::walk::{Entry, at_fault};

/// A file that has gone and come back this often is a passing one.
const MAX_TRIES: usize = 5;
/// A tree with fewer files starts no thread.
const FILES_AT_ONCE: usize = 64;
/// On a coarse clock, a file that changed this lately can change again and keep its time.
const COARSEST_CLOCK_SECONDS: i64 = 2;
const LONGEST_WRITE_BACK_SECONDS: i64 = 3600;

pub(super) type Treat<'a> = &'a (dyn Fn(&Found<'_>) -> io::Result<Treatment> + Sync);

pub(super) struct Tree<'a> {
    from: &'a Path,
    top: File,
    copier: Copier,
    treat: Treat<'a>,
    /// For the upper layer of an overlay: the user and group whose files can stay below.
    layer_of: Option<(u32, u32)>,
    reuse: Option<Reuse<'a>>,
    round: u32,
    passed_up_to: Option<u32>,
    /// A source that changed before this will show any later change in its stamp.
    pub settled: Option<Time>,
}

/// What is to be done in one folder.
#[derive(Default)]
struct Plan {
    /// They are in the tree already, and have been treated.
    done: Files,
    waiting: Vec<Waiting>,
    left: Vec<Left>,
    /// The source folder, unless the tree's has its time and will keep it.
    to_be_dated_like: Option<Stat>,
}

/// A file or link that has yet to be treated, with the copy that the tree may have of it.
struct Waiting {
    path: PathBuf,
    stat: Stat,
    copy: Option<Known>,
}

impl<'a> Tree<'a> {
    pub fn new(from: &'a Path, copier: Copier, treat: Treat<'a>) -> io::Result<Self> {
        let top = File::open(from).map_err(|error| at_fault(from, &error))?;
        Ok(Self {
            from,
            top,
            copier,
            treat,
            layer_of: None,
            reuse: None,
            round: 0,
            passed_up_to: None,
            settled: None,
        })
    }

    pub fn for_a_layer(self) -> Self {
        Self { layer_of: Some((geteuid().as_raw(), getegid().as_raw())), ..self }
    }

    /// `root` is the copier's folder.
    pub fn reusing(self, root: &'a Path, earlier: Earlier) -> io::Result<Self> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let settled = (now.as_secs() as i64 - COARSEST_CLOCK_SECONDS, now.subsec_nanos().into());
        let Earlier { manifest, untouched, round, passed_up_to } = earlier;
        Ok(Self {
            reuse: Some(Reuse::of(root, manifest, untouched)?),
            round,
            passed_up_to,
            settled: Some(settled),
            ..self
        })
    }

    pub fn make(&self) -> io::Result<(Manifest, Vec<Left>)> {
        let (mut folders, mut waiting, mut left) = (Vec::new(), Vec::new(), Vec::new());
        let mut to_be_dated = Vec::new();
        for (path, plan) in each_folder(self.from, |listing, inner| self.folder(listing, inner))? {
            to_be_dated.extend(plan.to_be_dated_like.map(|like| (path.clone(), like)));
            folders.push((path, plan.done));
            waiting.extend(plan.waiting);
            left.extend(plan.left);
        }
        let mut manifest = Manifest { folders: folders.into_iter().collect(), ..Manifest::default() };
        let done = parallel::map(waiting, FILES_AT_ONCE, |file| match self.settled_file(&file) {
            Ok((known, left)) => Ok((file.path, known, left)),
            Err(error) => Err(at_fault(&self.from.join(file.path), &error)),
        })?;
        for (path, like) in to_be_dated.iter().filter(|(path, like)| self.copier.has_another_time(path, like))
        {
            self.copier.set_times(path, like)?;
        }
        let mut new: HashMap<&OsStr, Vec<(OsString, Known)>> = HashMap::new();
        for (path, known, one) in &done {
            left.extend(one.clone());
            if let Some(((folder, name), known)) = path.parent().zip(path.file_name()).zip(*known) {
                new.entry(folder.as_os_str()).or_default().push((name.to_owned(), known));
            }
        }
        for (folder, files) in new {
            manifest.folders.entry(folder.into()).or_default().extend(files.into_iter());
        }
        left.sort_by(|one, other| one.path.cmp(&other.path));
        Ok((manifest, left))
    }

    /// A host could not write over what belongs to another, so a layer gets a copy of that.
    fn stays_below(&self, stat: &Stat) -> bool {
        self.layer_of == Some((stat.st_uid, stat.st_gid))
    }

    fn folder(&self, listing: &Listing<'_>, inner: &mut Vec<PathBuf>) -> io::Result<Plan> {
        let (mut plan, mut withheld) = (Plan::default(), Vec::new());
        listing.visit(|entry| {
            if let Some(why) = self.reason_to_leave(entry)? {
                plan.left.push(Left::withheld(entry.path, why));
                withheld.push(entry.name.to_owned());
            }
            Ok(())
        })?;
        let is_withheld = |name: &_| withheld.binary_search_by(|own| own.as_os_str().cmp(name)).is_ok();
        if let Some(reuse) = &self.reuse {
            plan.done = reuse.clear(listing, is_withheld)?;
        }
        let has_passed = |known: &Known| known.source.map(|source| source.round) <= self.passed_up_to;
        let (mut blocks, mut kept) = (0, plan.done.iter().peekable());
        listing.visit(|entry| {
            let copy = kept.next_if(|(name, _)| *name == entry.name).map(|(_, known)| known);
            match copy {
                Some(known) if has_passed(known) => blocks += entry.stat.st_blocks as u64,
                None if is_withheld(entry.name) => {}
                None if entry.kind() == FileType::Directory => {
                    self.inner_folder(entry)?;
                    inner.push(entry.path.to_owned());
                }
                _ => plan.waiting.push(Waiting {
                    path: entry.path.to_owned(),
                    stat: *entry.stat,
                    copy: copy.copied(),
                }),
            }
            Ok(())
        })?;
        drop(kept);
        plan.done.retain(|_, known| has_passed(known));
        let source = rustix::fs::fstat(&listing.folder)?;
        let will_differ = !plan.waiting.is_empty() || self.copier.has_another_time(listing.path, &source);
        plan.to_be_dated_like = will_differ.then_some(source);
        self.copier.charge(blocks).map(|()| plan)
    }

    fn inner_folder(&self, entry: &Entry<'_>) -> io::Result<()> {
        match self.layer_of {
            None => self.copier.folder(entry.path, entry.stat),
            Some(_) if self.stays_below(entry.stat) => Ok(()),
            Some(_) => self.copier.way_to(entry.path, self.from).map(drop),
        }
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
    fn settled_file(&self, file: &Waiting) -> io::Result<(Option<Known>, Option<Left>)> {
        let (path, mut stat, mut copy) = (&file.path, file.stat, file.copy);
        for _ in 0..MAX_TRIES {
            match self.file(path, &stat, copy.take()) {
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

    /// `None` if the file's stamp may not show its next change, or if this tree will not be reused. Call it before
    /// the file is read.
    fn source(&self, found: &Found<'_>) -> Option<Source> {
        let (settled, stamp) = (self.settled?, Stamp::of(found.stat));
        // More writes through a mapping move no time, until the kernel has written the first to the disk.
        let may_be_mapped = found.is_file() && !stamp.is_before((settled.0 - LONGEST_WRITE_BACK_SECONDS, 0));
        let is_being_written = || found.open().is_ok_and(crate::sys::is_open_for_writing);
        (stamp.is_before(settled) && !(may_be_mapped && is_being_written()))
            .then_some(Source { stamp, round: self.round })
    }

    fn file(
        &self,
        path: &Path,
        stat: &Stat,
        copy: Option<Known>,
    ) -> io::Result<(Option<Known>, Option<Left>)> {
        let whole = self.from.join(path);
        let found = Found::new(&whole, stat, self.top.as_fd(), path);
        let source = self.source(&found);
        let treatment = if found.is_file() { (self.treat)(&found)? } else { Treatment::Copy };
        found.failure()?;
        if copy.is_some() {
            // What was just searched is the source, so the copy stays only if that has not changed meanwhile.
            let now = rustix::fs::statat(&self.top, path, rustix::fs::AtFlags::SYMLINK_NOFOLLOW)?;
            if matches!(treatment, Treatment::Copy) && Stamp::of(&now) == Stamp::of(stat) {
                return self.copier.charge(stat.st_blocks as u64).map(|()| (copy, None));
            }
            self.copier.remove(path)?;
        }
        let content = match &treatment {
            Treatment::Withhold(_) => return Ok((None, treatment.left(path))),
            Treatment::Copy if self.stays_below(stat) => return Ok((Some(Known::below(stat)), None)),
            Treatment::Copy => None,
            Treatment::Replace(bytes, _) => Some(bytes.as_slice()),
        };
        if let Some(folder) = path.parent().filter(|_| self.layer_of.is_some()) {
            self.copier.way_to(folder, self.from)?;
        }
        let source = source.filter(|_| content.is_none());
        Ok((Some(Known { source, ..self.copier.copy(&found, path, content)? }), treatment.left(path)))
    }
}
