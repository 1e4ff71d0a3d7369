//! Merges the user's later edits into the workspace of a live run.
//!
//! It is the merge of an `apply`, with the sides changed: the workspace is "ours", and the user's edits come in.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sandbox::{Found, Treatment};
use serde::{Deserialize, Serialize};

use super::work::Work;
use crate::apply::{Journal, Met};
use crate::changes::version::{Location, is_identical};
use crate::changes::{Edit, Edits, IgnoreRules, Source, Store, Version, WORKSPACE};
use crate::merge::{Folder, Merge, Merged, undoes};
use crate::{git, risk};

const LOCK_TRIES: u32 = 50;
const LOCK_PAUSE: Duration = Duration::from_millis(20);
const WITHHELD: &str = "it was withheld from the agent at the start";

/// What one `sync` has done.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Synced {
    pub written: Vec<String>,
    /// Each path that stays as the agent has it, and why.
    pub left: Vec<(String, String)>,
}

/// A file's size, mode and time of last change.
type Look = (u64, u32, (i64, i64));

/// Sends one folder's edits into one run, time after time.
pub struct Sender<'a> {
    work: &'a Work,
    origin: &'a Path,
    journal: Journal,
    owner: Option<u32>,
    /// How each of the user's files looked when the agent last had it. `None` for one that was removed.
    sent: HashMap<PathBuf, Option<Look>>,
}

/// What the run decides about a file that is on its way in.
pub trait Door: Sync {
    /// Why the agent may not have it, if it may not.
    fn refusal(&self, found: &Found<'_>) -> Option<String>;
    /// Puts it on record, with the digest of the user's version, before it is written.
    fn record(&self, path: &Path, digest: Option<&str>) -> io::Result<()>;
}

impl Work {
    /// Each path that the agent did not get as it is, with the text that it got instead.
    pub fn withheld(&self) -> impl Iterator<Item = (&Path, Option<Vec<u8>>)> {
        let originals = Store::new(None, Some(&self.folder));
        self.start.run.withheld.iter().map(Path::new).filter(|path| !risk::in_repository(path)).map(
            move |path| {
                let hash = self.manifest().facts(path).and_then(|facts| facts.hash);
                (path, hash.and_then(|hash| originals.original(&hex::encode(hash))))
            },
        )
    }

    /// `owner` is who gets the new files, if that is not this process's user.
    pub fn sender(&self, journals: &Path, owner: Option<u32>) -> io::Result<Sender<'_>> {
        self.view_so_far()?;
        let origin =
            self.start.run.origin.as_deref().ok_or_else(|| io::Error::other("it has no workspace folder"))?;
        Ok(Sender { work: self, origin, journal: Journal::of(journals, origin), owner, sent: HashMap::new() })
    }
}

impl Sender<'_> {
    /// Sends what has changed since the start, or since it was last sent. Git's own files and those that it
    /// ignores stay out. With `insists` it also sends from another branch, and what undoes the agent's work.
    pub fn send(&mut self, door: &dyn Door, insists: bool) -> io::Result<Synced> {
        let lock = File::open(self.origin)?;
        // An `apply` may wait for its answer for ever, and the run's end must not wait with it.
        let has_it = |_| lock.try_lock().inspect_err(|_| std::thread::sleep(LOCK_PAUSE)).is_ok();
        if !(0..LOCK_TRIES).any(has_it) {
            return Err(io::Error::other("an `apply` is at work there"));
        }
        let mut synced = Synced::default();
        let changed = self.changed(door, &mut synced)?;
        if changed.is_empty() {
            return Ok(synced);
        }
        if let Some(then) = self.work.start.run.branch.as_ref().filter(|_| !insists)
            && git::branch(self.origin).as_ref() != Some(then)
        {
            return Err(io::Error::other(format!(
                "the run began on `{then}`, which is no longer checked out; --yes sends it all the same"
            )));
        }
        let staging = tempfile::tempdir_in(&self.work.folder)?;
        let (users, start) = self.users_edits(&changed, staging.path(), door)?;
        let (_held, applied) = (self.journal.hold()?, self.journal.paths_met(self.work.identity(), false)?);
        let mut entry = self.journal.add(self.work.identity())?;
        entry.is_a_sync = true;
        for edit in &users.all {
            let path = edit.path.to_string_lossy().into_owned();
            if !is_identical(edit.before.as_ref(), edit.after.as_ref()) {
                let first = self.work.first_version(&edit.path);
                // What the user has had by an `apply`, they may have thrown away only to try something else.
                let earlier =
                    [first.as_ref()].into_iter().chain(start.at(&edit.path).map(|own| own.before.as_ref()));
                let read = |version: Option<&Version>| {
                    version.map(|own| start.bytes(&edit.path, own).unwrap_or_default())
                };
                let guarded =
                    Vec::from_iter(earlier.filter(|_| !insists && applied.contains(&edit.path)).map(read));
                match self.merge(&users, edit, &guarded, staging.path(), door) {
                    Ok(has_written) => synced.written.extend(has_written.then_some(path)),
                    Err(why) => {
                        synced.left.push((path, why.to_string()));
                        continue;
                    }
                }
                // This comes after the write. Before it, the agent would seem to have taken the edit back.
                let sides = [(&start, first.as_ref()), (&users, edit.after.as_ref())];
                entry.met.push(Met::keep(&entry.contents(), &edit.path, sides)?);
            }
            self.sent.insert(edit.path.clone(), changed.get(&edit.path).copied().flatten());
        }
        if entry.met.is_empty() { entry.remove() } else { entry.save() }?;
        Ok(synced)
    }

    fn last_look(&self, path: &Path) -> Option<Look> {
        let at_the_start =
            || self.work.manifest().facts(path).map(|facts| (facts.size, facts.mode, facts.modified));
        self.sent.get(path).copied().unwrap_or_else(at_the_start)
    }

    /// The user's paths that no longer look as they did, each as it looks now.
    fn changed(&self, door: &dyn Door, synced: &mut Synced) -> io::Result<BTreeMap<PathBuf, Option<Look>>> {
        let none = Edits { run: self.work.start.run.clone(), ..Edits::default() };
        let (mut rules, mut changed) = (IgnoreRules::with_git(&none, Some(self.origin)), BTreeMap::new());
        sandbox::survey(self.origin, |found| {
            let path = found.path.strip_prefix(self.origin).unwrap_or(found.path);
            if path.as_os_str().is_empty() {
                return true;
            } else if path.ends_with(".git") || (found.is_folder() && rules.ignores_all_in(path)) {
                return false;
            }
            let look = Some((found.size(), found.stat.st_mode & 0o777, found.modified()));
            if !found.is_folder() && (look == self.last_look(path) || rules.cause(path).is_some()) {
                return true;
            }
            let why = match none.is_withheld(path) {
                // The copy has no time of the user's file to go by.
                true if found.is_folder() || found.modified() < self.work.manifest().began => return false,
                true => Some(WITHHELD.to_owned()),
                false => door.refusal(found),
            };
            let goes_on = why.is_none();
            synced.left.extend(why.map(|why| (path.to_string_lossy().into_owned(), why)));
            changed.extend((goes_on && !found.is_folder()).then(|| (path.to_owned(), look)));
            goes_on
        })?;
        // A file that the user has had by an `apply`, and has removed since, was never looked at here.
        let met: BTreeSet<PathBuf> = self.journal.paths_met(self.work.identity(), true)?;
        let folders = self.work.manifest().folders().filter(|(folder, _)| !rules.ignores_all_in(folder));
        let at_the_start = folders.flat_map(|(folder, files)| files.map(move |(name, _)| folder.join(name)));
        let known = Vec::from_iter(at_the_start.chain(met));
        let known = known.iter().map(PathBuf::as_path);
        for path in known.filter(|path| !risk::in_repository(path) && !none.is_withheld(path)) {
            let is_gone = || match self.origin.join(path).symlink_metadata() {
                Ok(found) => found.is_dir(),
                Err(error) => matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory),
            };
            if self.sent.get(path) != Some(&None) && rules.cause(path).is_none() && is_gone() {
                changed.insert(path.to_owned(), None);
            }
        }
        Ok(changed)
    }

    /// Copies the changed files, and gives them as edits from where the two sides last met. Also gives these
    /// paths as the run has them towards the user's folder.
    fn users_edits(
        &self,
        changed: &BTreeMap<PathBuf, Option<Look>>,
        staging: &Path,
        door: &dyn Door,
    ) -> io::Result<(Edits, Edits)> {
        let on_the_way: BTreeSet<&Path> = changed.keys().flat_map(|path| path.ancestors()).collect();
        let treat = |found: &Found<'_>| {
            let is_wanted = found.path.strip_prefix(self.origin).is_ok_and(|path| on_the_way.contains(path));
            // What is copied is searched itself, since the file may have been saved again.
            Ok(if is_wanted && door.refusal(found).is_none() {
                Treatment::Copy
            } else {
                Treatment::Withhold("")
            })
        };
        let to = staging.join(WORKSPACE);
        to.parent().map_or(Ok(()), fs::create_dir_all)?;
        let (copied, _) = sandbox::copy_tree(Some(self.origin), &to, None, u64::MAX, treat)?;

        let unchanged = changed.keys().map(|path| self.work.unchanged(path)).collect();
        let store = Store::new(None, Some(&self.work.folder));
        let start = Edits { run: self.work.start.run.clone(), all: unchanged, store, ..Edits::default() };
        let (towards, taken) = (start.towards(&self.journal)?, self.journal.applied()?.taken);
        let mut all = Vec::new();
        for (path, look) in changed {
            let after = copied.facts(path).map(|facts| Version::of(&facts, Location::Workspace));
            let before = match towards.at(path) {
                Some(edit) => edit.last_taken(&taken).cloned(),
                None => self.work.first_version(path),
            };
            if after.is_some() == look.is_some() {
                all.push(Edit { path: path.clone(), before, carried: Vec::new(), after });
            }
        }
        // Removals go first, so that a file and a folder can trade places.
        all.sort_by_key(|edit| edit.after.is_some());
        let originals = crate::changes::originals::ORIGINALS;
        std::os::unix::fs::symlink(self.work.folder.join(originals), staging.join(originals))?;
        let mut store = Store::new(None, Some(staging));
        store.met = towards.store.met.clone();
        Ok((Edits { all, store, ..Edits::default() }, towards))
    }

    /// Says whether it has written anything. It does not take the agent's file back to any of the `guarded` versions.
    fn merge(
        &self,
        users: &Edits,
        edit: &Edit,
        guarded: &[Option<Vec<u8>>],
        staging: &Path,
        door: &dyn Door,
    ) -> io::Result<bool> {
        let workspace = self.work.start.host.0.join("workspace");
        let (folder, path) = (Folder::private(&workspace), &edit.path);
        let present = folder.find(path)?;
        let merge =
            Merge { edits: users, edit, folder: &folder, ours: present.as_ref().map(|own| &own.version) };
        let new = match merge.three_way(edit.before.as_ref(), edit.after.as_ref())? {
            Merged::Settled => return Ok(false),
            Merged::Clean(new) => new,
            Merged::Conflict(_) => {
                return Err(io::Error::other(
                    "your change and the agent's conflict; `apply` has ways to settle that",
                ));
            }
        };
        if !guarded.is_empty() {
            let read = |source: io::Result<Source>| source.and_then(Source::into_bytes).unwrap_or_default();
            let own = present.as_ref().map(|own| read(folder.open(path, own.version.kind)));
            let result = new.as_ref().map(|new| read(folder.content(users, path, new)));
            if guarded.iter().any(|first| undoes(first.as_deref(), own.as_deref(), result.as_deref())) {
                return Err(io::Error::other(
                    "it would take the agent's work back; --yes sends it all the same",
                ));
            }
        }
        let staged = tempfile::tempdir_in(staging)?;
        let file = staged.path().join("new");
        if let Some(new) = &new {
            folder.content(users, path, new)?.write(&file, new.kind, new.mode, true)?;
        }
        door.record(path, edit.after.as_ref().and_then(|after| after.digest.as_deref()))?;
        let is_as_found = |now: Option<&rustix::fs::Stat>| match (now, &present) {
            (Some(now), Some(present)) => present.is_still(now),
            (now, present) => now.is_none() && present.is_none(),
        };
        sandbox::put_beneath(
            File::open(&workspace)?,
            path,
            new.map(|_| file.as_path()),
            self.owner,
            is_as_found,
        )?;
        Ok(true)
    }
}
