//! Merges a run's edits into a fresh copy of its workspace, for a later run to go on from.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use evidence::Refs;

use crate::apply::Journal;
use crate::changes::version::{Location, Step, is_identical};
use crate::changes::{Aside, Edit, Edits, IgnoreRules, Kind, Repository, Version, originals};
use crate::merge::{AppliedPaths, Folder, Merge, Merged, Modes, New, Side, Write};
use crate::{git, refs, risk};

/// What became of an earlier run's edits in a later run's workspace.
#[derive(Default)]
pub struct Resumed {
    pub written: Vec<PathBuf>,
    /// The paths where the user has changed the same lines since. The workspace has the user's version.
    pub conflicts: Vec<PathBuf>,
    /// The paths whose content the earlier run did not keep.
    pub lost: Vec<PathBuf>,
    /// Branches made for commits whose own branch the user has moved since.
    pub set_aside: Vec<String>,
    /// For each path that was written, what each earlier run's change made of it.
    pub(crate) carried: Vec<(PathBuf, Vec<Step>)>,
}

/// A repository of the earlier run, beside the same one in the fresh copy.
struct RepositoryState<'a> {
    repository: &'a Repository,
    now: Refs,
    lacks_objects: bool,
    /// The user's `HEAD` is where the earlier run began or ended, so the copy can take that run's.
    follows: bool,
}

impl Edits {
    /// `origin` is the folder that `copy` was made from, and `journal` is that folder's.
    pub(crate) fn resume(
        &self,
        copy: &Path,
        origin: Option<&Path>,
        journal: Option<&Journal>,
        originals: &mut originals::Writer,
    ) -> io::Result<Resumed> {
        let (folder, mut resumed) = (Folder::private(copy), Resumed::default());
        let (taken, none) =
            (journal.map(Journal::applied).transpose()?.unwrap_or_default().taken, AppliedPaths::new());
        let states: Vec<RepositoryState<'_>> =
            self.repositories.iter().map(|one| self.repository_state(one, copy)).collect();
        let (mut writes, mut rules) = (Vec::new(), IgnoreRules::with_git(self, origin));
        for (edit, aside) in self.select(origin, &[]) {
            let state = states.iter().rfind(|state| edit.path.starts_with(&state.repository.path));
            if edit.after.as_ref().is_some_and(|after| after.kind == Kind::Special)
                || state.is_some_and(|state| !state.takes(edit))
            {
                continue;
            }
            if is_lost(edit) {
                resumed.lost.push(edit.path.clone());
                continue;
            }
            let present = folder.find(&edit.path)?;
            let merge =
                Merge { edits: self, edit, folder: &folder, ours: present.as_ref().map(|own| &own.version) };
            let is_gits = aside == Some(Aside::Repository);
            let mut is_in_an_ignored_folder = || rules.cause(&edit.path).is_some_and(|top| top != edit.path);
            let (steps_taken, base) = merge.base(if is_gits { &none } else { &taken });
            let new = match merge.three_way(base, edit.after.as_ref())? {
                Merged::Settled => continue,
                Merged::Clean(Some(New { content: Side::Merged(_), .. })) if is_in_an_ignored_folder() => {
                    resumed.conflicts.push(edit.path.clone());
                    continue;
                }
                Merged::Clean(new) => new,
                // The index changes whenever git is run, and must fit the commit that is checked out.
                Merged::Conflict(_) if is_gits && edit.path.ends_with("index") => {
                    edit.after.as_ref().map(New::like)
                }
                Merged::Conflict(_) => {
                    if !is_gits {
                        resumed.conflicts.push(edit.path.clone());
                    }
                    continue;
                }
            };
            if aside.is_none() {
                resumed.carried.push((edit.path.clone(), carry(&merge, steps_taken, base, originals)?));
            }
            writes.push(Write::new(edit, present, new));
        }
        keep_ignored_folders_whole(&mut rules, &mut writes, &mut resumed.conflicts);
        for (write, result) in folder.commit(folder.stage(self, writes, Modes::Exact)?) {
            let path = &write.edit.path;
            match result {
                Ok(()) if write.new.is_some() => resumed.written.push(path.clone()),
                Ok(()) => {}
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                    resumed.carried.retain(|(other, _)| other != path);
                    resumed.conflicts.push(path.clone());
                }
                Err(error) => return Err(error),
            }
        }
        for state in &states {
            match state.lacks_objects {
                true => resumed.lost.push(state.repository.path.clone()),
                false => self.resume_refs(state, &folder, origin, &mut resumed)?,
            }
        }
        Ok(resumed)
    }

    fn repository_state<'a>(&self, repository: &'a Repository, copy: &Path) -> RepositoryState<'a> {
        let lacks_objects = self.all.iter().any(|edit| is_lost(edit) && repository.is_new_object(edit));
        let now = refs::read(copy, &repository.path);
        let stands_as = |then: &Refs| {
            (now.get("HEAD"), refs::checked_out(&now)) == (then.get("HEAD"), refs::checked_out(then))
        };
        let follows = !lacks_objects && (stands_as(&repository.before) || stands_as(&repository.after));
        RepositoryState { repository, now, lacks_objects, follows }
    }

    fn resume_refs(
        &self,
        RepositoryState { repository, now, follows, .. }: &RepositoryState<'_>,
        folder: &Folder,
        origin: Option<&Path>,
        resumed: &mut Resumed,
    ) -> io::Result<()> {
        let Repository { path: top, before, after } = repository;
        if !risk::in_repository(top) || refs::read(&folder.path, top).is_empty() {
            return Ok(());
        }
        // Git knows a repository by these folders, even while they are empty.
        for name in ["objects", "refs"] {
            if folder.path.join(top).join(name).symlink_metadata().is_err() {
                fs::create_dir(folder.path.join(top).join(name))?;
                resumed.written.push(top.join(name));
            }
        }
        let moved =
            after.iter().filter(|(name, id)| before.get(*name) != Some(id) && now.get(*name) != Some(id));
        for (name, id) in moved.filter(|(name, id)| refs::is_carried(name) && refs::is_id(id)) {
            let is_checked_out = now.get("HEAD").is_some_and(|head| head.strip_prefix("ref: ") == Some(name));
            let name = if now.get(name) == before.get(name) && (*follows || !is_checked_out) {
                name.clone()
            } else if origin.is_some_and(|origin| git::contains(&origin.join(top), name, id)) {
                continue;
            } else {
                let branch = format!("{}-{}", self.branch_stem(), name.replacen("refs/heads/", "", 1));
                resumed.set_aside.push(branch.clone());
                format!("refs/heads/{branch}")
            };
            let path = top.join(&name);
            let file = folder.path.join(&path);
            let is_free = !folder.is_blocked(&path)? && !file.is_symlink() && !file.is_dir();
            if refs::is_carried(&name) && is_free {
                file.parent().map_or(Ok(()), fs::create_dir_all)?;
                fs::write(file, format!("{id}\n"))?;
                resumed.written.push(path);
            }
        }
        Ok(())
    }
}

impl RepositoryState<'_> {
    /// Whether an edit of one of git's own files is copied. Git packs and unpacks objects and refs as it
    /// likes, so their files say little. Objects are only ever added, and refs are set one by one afterwards.
    fn takes(&self, edit: &Edit) -> bool {
        let inside = edit.path.strip_prefix(&self.repository.path).unwrap_or(&edit.path);
        if inside.starts_with("objects") {
            return !self.lacks_objects && self.repository.is_new_object(edit);
        }
        if self.repository.new_lfs_object(edit).is_some() {
            return true;
        }
        let is_a_ref = inside.starts_with("refs") || inside == Path::new("packed-refs");
        self.follows && (!is_a_ref || self.now.is_empty())
    }
}

/// A folder such as `node_modules` is one thing. Where both have changed a part of it, all of it stays the user's.
fn keep_ignored_folders_whole(
    rules: &mut IgnoreRules<'_>,
    writes: &mut Vec<Write<'_>>,
    conflicts: &mut Vec<PathBuf>,
) {
    if conflicts.is_empty() {
        return;
    }
    let mut theirs = HashSet::new();
    for path in conflicts.iter_mut() {
        if let Some(top) = rules.cause(path).map(Path::to_owned) {
            theirs.insert(top.clone());
            *path = top;
        }
    }
    conflicts.dedup();
    writes.retain(|write| !rules.cause(&write.edit.path).is_some_and(|top| theirs.contains(top)));
}

fn is_lost(edit: &Edit) -> bool {
    edit.after.as_ref().is_some_and(|after| matches!(after.place, Location::Nowhere))
}

/// What the copy's file becomes with each step that the user has not had. If they apply an earlier run
/// later, the new run's own changes are then merged from that step.
fn carry(
    merge: &Merge<'_>,
    steps_taken: usize,
    base: Option<&Version>,
    originals: &mut originals::Writer,
) -> io::Result<Vec<Step>> {
    let (mut steps, path) = (Vec::<Step>::new(), &merge.edit.path);
    for (run, version) in merge.history().into_iter().skip(steps_taken) {
        let version = match merge.three_way(base, version)? {
            Merged::Clean(None) => None,
            Merged::Clean(Some(new)) => {
                let open = || merge.folder.content(merge.edits, path, &new);
                let (size, digest) = match &new.content {
                    Side::Theirs(version) => (version.size, merge.edits.with_digest(path, version).digest),
                    Side::Merged(bytes) => (bytes.len() as u64, Some(evidence::digest(bytes))),
                    Side::Ours => merge.ours.map_or((0, None), |ours| (ours.size, ours.digest.clone())),
                };
                if let (Some(digest), Ok(bytes)) = (&digest, open().and_then(|source| source.into_bytes())) {
                    originals.add(digest, &bytes)?;
                }
                Some(Version { kind: new.kind, mode: new.mode, size, digest, place: Location::Start })
            }
            Merged::Settled => merge.ours.map(|ours| Version { place: Location::Start, ..ours.clone() }),
            Merged::Conflict(_) => continue,
        };
        let last = steps.last().map_or(merge.ours, |step| step.version.as_ref());
        if !is_identical(last, version.as_ref()) {
            steps.push(Step { run: run.to_owned(), version });
        }
    }
    Ok(steps)
}
