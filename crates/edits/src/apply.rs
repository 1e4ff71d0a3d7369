//! Merges a run's edits into the user's folder.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use evidence::Change;
use sandbox::RawPath;

use crate::folder::{Folder, Modes, New, Write};
use crate::merge::{Conflict, Merge, Merged, Taken};
use crate::uncommitted::Uncommitted;
use crate::version::{Place, has_same_content};
use crate::{Aside, Edit, Edits, Journal, Kind, STAND_IN, git, risk};

/// What the kernel takes, less room for the name of a file while it is being written.
const MAX_PATH: usize = 4000;

pub struct Request<'a> {
    /// With no link in it.
    pub folder: &'a Path,
    /// Only these files and folders, and no commits. With none, everything.
    pub paths: &'a [PathBuf],
    /// Whether changes that were applied before, and taken back, come again.
    pub again: bool,
    /// Whether the agent's commits are merged into the branch that is checked out.
    pub commits: bool,
    pub on_conflict: OnConflict,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnConflict {
    /// The user's file stays, and the conflict is reported.
    Leave,
    /// Both sides are written, between git's markers.
    Mark,
    /// The agent's version replaces the user's.
    Agent,
    /// The user's file stays, and counts as settled.
    Mine,
}

/// What only a person can agree to.
pub enum Question<'a> {
    /// Another branch is checked out than when the run began.
    Branch { then: &'a str, now: &'a str },
    /// This machine would run the file, or act on it.
    Runs { edit: &'a Edit, why: &'static str },
    /// These files hold something that git cannot restore, and would lose it.
    Destroys(Vec<&'a Path>),
}

#[derive(Default)]
pub struct Report {
    pub written: Vec<(PathBuf, Change)>,
    /// What did not come home, for another reason than a conflict.
    pub skipped: Vec<(PathBuf, String)>,
    pub conflicts: Vec<(PathBuf, String)>,
    pub ignored: usize,
    pub already_there: usize,
    /// The branches and tags that hold the agent's commits, each with the folder of its repository.
    pub branches: Vec<(PathBuf, String)>,
    /// The repositories whose checked-out branch was moved.
    pub moved: Vec<PathBuf>,
}

impl Report {
    /// Whether all that was asked for has come home.
    pub fn is_complete(&self) -> bool {
        self.skipped.is_empty() && self.conflicts.is_empty()
    }

    pub(crate) fn skip(&mut self, path: &Path, why: impl ToString) {
        self.skipped.push((path.to_owned(), why.to_string()));
    }

    /// Notes how a write went. True if it was made.
    pub(crate) fn note(&mut self, write: &Write<'_>, result: io::Result<()>) -> bool {
        let path = write.edit.path.clone();
        match &result {
            Ok(()) => self.written.push((path, write.change())),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                self.conflicts.push((path, error.to_string()))
            }
            Err(error) => self.skip(&path, format!("it cannot be written: {error}")),
        }
        result.is_ok()
    }

    pub(crate) fn sorted(mut self) -> Self {
        self.written.sort_by(|one, other| one.0.cmp(&other.0));
        self.skipped.sort();
        self.conflicts.sort();
        self
    }
}

/// Applies `edits`, and records that in the folder's journal, which lies in `journals`. An error means
/// that no file was written, or that the journal could not be brought up to date.
pub fn apply(
    edits: &Edits,
    journals: &Path,
    request: &Request<'_>,
    agrees: &mut dyn FnMut(Question<'_>) -> io::Result<bool>,
) -> io::Result<Report> {
    let (folder, journal) = (Folder::lock(request.folder)?, Journal::of(journals, request.folder));
    let taken = journal.taken()?;
    let mut plan = Plan {
        edits,
        request,
        folder: &folder,
        writes: Vec::new(),
        settled: Vec::new(),
        report: Report::default(),
    };
    let none = Taken::new();
    for (edit, aside) in edits.select(Some(request.folder), request.paths) {
        match aside {
            Some(Aside::Ignored) => plan.report.ignored += 1,
            Some(Aside::Repository) => {}
            None => {
                if let Err(error) = plan.consider(edit, if request.again { &none } else { &taken }) {
                    plan.report.skip(&edit.path, error);
                }
            }
        }
    }
    if edits.is_incomplete {
        plan.report
            .skip(Path::new("."), "the bundle lacks some of the changes, and this machine has not kept them");
    }
    plan.ask_about_branch(agrees)?;
    plan.ask_about_files(agrees)?;
    plan.carry_out(&journal, &taken)
}

struct Plan<'a> {
    edits: &'a Edits,
    request: &'a Request<'a>,
    folder: &'a Folder,
    writes: Vec<Write<'a>>,
    /// The edits that need no write to count as applied.
    settled: Vec<&'a Edit>,
    report: Report,
}

impl<'a> Plan<'a> {
    fn consider(&mut self, edit: &'a Edit, taken: &Taken) -> io::Result<()> {
        if let Some(why) = self.refusal(edit) {
            return Err(io::Error::other(why));
        }
        let present = self.folder.look(&edit.path)?;
        let ours = present.as_ref().map(|present| &present.version);
        let merge = Merge { edits: self.edits, edit, folder: self.folder, ours };
        let (steps_taken, base) = merge.base(taken);
        // A file that the agent got without its secrets can take changes that stay clear of them.
        let is_hidden = self.edits.is_withheld(&edit.path) && !has_same_content(edit.before.as_ref(), ours);
        let new = match merge.three_way(base, edit.after.as_ref())? {
            Merged::Settled => {
                let is_missing = || merge.three_way(edit.before.as_ref(), edit.after.as_ref());
                if steps_taken > 0 && matches!(is_missing()?, Merged::Clean(_)) {
                    return Err(io::Error::other(
                        "it was applied before, and you took it back; --again applies it again",
                    ));
                }
                self.report.already_there += 1;
                self.settled.push(edit);
                return Ok(());
            }
            Merged::Clean(new) => new,
            Merged::Conflict(_) if self.request.on_conflict == OnConflict::Mine => {
                self.settled.push(edit);
                return Ok(());
            }
            Merged::Conflict(_) if is_hidden => return Err(io::Error::other(HIDDEN)),
            Merged::Conflict(_) if self.request.on_conflict == OnConflict::Agent => {
                edit.after.as_ref().map(New::like)
            }
            Merged::Conflict(Conflict { why, marked }) => {
                self.report.conflicts.push((edit.path.clone(), why.to_owned()));
                let Some(marked) = marked.filter(|_| self.request.on_conflict == OnConflict::Mark) else {
                    return Ok(());
                };
                Some(marked)
            }
        };
        self.writes.push(Write { edit, present, new });
        Ok(())
    }

    fn refusal(&self, edit: &Edit) -> Option<&'static str> {
        let path = &edit.path;
        if self.edits.is_withheld(path) && edit.before.is_none() {
            return Some(HIDDEN);
        } else if risk::is_git_setting(path) && !self.folder.path.join(".git").is_dir() {
            return Some("this folder is no repository");
        } else if self.folder.path.join(path).as_os_str().len() > MAX_PATH {
            return Some("its path is too long for this folder");
        }
        let after = edit.after.as_ref()?;
        let bytes = || self.edits.bytes(path, after).unwrap_or_default();
        match after.kind {
            Kind::Special => Some("it is a socket or a pipe"),
            _ if matches!(after.place, Place::Nowhere) => {
                Some("its content is neither whole in the bundle nor kept on this machine")
            }
            Kind::Link if risk::link_leaves(path, Path::new(OsStr::from_bytes(&bytes()))) => {
                Some("it is a link that leads out of the workspace")
            }
            Kind::File if after.size == STAND_IN.len() as u64 && bytes() == STAND_IN.as_bytes() => {
                Some("it is only the stand-in for a version that was withheld from git's history")
            }
            _ => None,
        }
    }

    fn ask_about_branch(
        &mut self,
        agrees: &mut dyn FnMut(Question<'_>) -> io::Result<bool>,
    ) -> io::Result<()> {
        let has_work = !self.writes.is_empty() || self.request.commits;
        // Whoever names another folder has chosen the place already.
        let is_origin = self.edits.run.origin.as_deref() == Some(self.request.folder);
        if !has_work || !is_origin {
            return Ok(());
        }
        let Some((then, now)) = self.edits.change_of_branch(self.request.folder) else { return Ok(()) };
        if !agrees(Question::Branch { then, now: &now })? {
            let why =
                format!("the run began on `{then}`, and `{now}` is checked out; --yes applies it there");
            for write in std::mem::take(&mut self.writes) {
                self.report.skip(&write.edit.path, &why);
            }
            if self.request.commits {
                self.report.skip(Path::new(".git"), why);
            }
            self.settled.clear();
        }
        Ok(())
    }

    fn ask_about_files(
        &mut self,
        agrees: &mut dyn FnMut(Question<'_>) -> io::Result<bool>,
    ) -> io::Result<()> {
        if self.writes.is_empty() {
            return Ok(());
        }
        let hooks = git::path(self.request.folder, &["--git-path", "hooks"]);
        let hooks = hooks.as_deref().and_then(|hooks| hooks.strip_prefix(self.request.folder).ok());
        for write in std::mem::take(&mut self.writes) {
            let edit = write.edit;
            let content = |new| self.folder.content(self.edits, &edit.path, new).ok()?.into_bytes().ok();
            let bytes = || write.new.as_ref().and_then(content).unwrap_or_default();
            match risk::needs_consent(&edit.path, bytes, hooks) {
                Some(why) if !agrees(Question::Runs { edit, why })? => {
                    self.report.skip(&edit.path, format!("{why}; read the diff, then use --yes"))
                }
                _ => self.writes.push(write),
            }
        }
        let mut uncommitted = Uncommitted::new(self.edits, self.folder, &self.writes);
        let mut destroying = Vec::new();
        for write in std::mem::take(&mut self.writes) {
            match uncommitted.is_destroyed_by(&write)? {
                true => destroying.push(write),
                false => self.writes.push(write),
            }
        }
        let paths: Vec<&Path> = destroying.iter().map(|write| write.edit.path.as_path()).collect();
        if paths.is_empty() || agrees(Question::Destroys(paths))? {
            self.writes.extend(destroying);
        } else {
            for write in destroying {
                self.report.skip(
                    &write.edit.path,
                    "you would lose what it holds, and git cannot restore that; --yes agrees",
                );
            }
        }
        Ok(())
    }

    fn carry_out(self, journal: &Journal, taken: &Taken) -> io::Result<Report> {
        let Self { edits, request, folder, writes, mut settled, mut report } = self;
        let mut entry = journal.add(&edits.run.identity)?;
        if !writes.is_empty() {
            let prepared = folder
                .stage(edits, writes, Modes::UsualByUmask)
                .and_then(|staged| Ok((entry.keep_replaced(folder, &staged)?, staged)));
            let (mut reverse, staged) = match prepared {
                Ok(prepared) => prepared,
                Err(error) => {
                    entry.remove()?;
                    return Err(io::Error::new(error.kind(), format!("no file was written: {error}")));
                }
            };
            let mut failed = HashSet::new();
            for (write, result) in folder.commit(staged) {
                match report.note(&write, result) {
                    true => settled.push(write.edit),
                    false => _ = failed.insert(&write.edit.path),
                }
            }
            if !failed.is_empty() {
                reverse.all.retain(|edit| !failed.contains(&edit.path));
                entry.save_reverse(&reverse)?;
            }
        }
        if request.paths.is_empty() {
            // A new branch costs nothing and lets git merge, so commits come whatever became of the files.
            edits.bring_commits(folder, &mut report);
            if request.commits {
                entry.moves = edits.merge_commits(folder, &mut report);
            }
        }
        for edit in settled {
            let runs = edit.carried.iter().map(|step| &step.run).chain([&edits.run.identity]);
            let new =
                runs.filter(|run| !run.is_empty() && !taken.contains(&((*run).clone(), edit.path.clone())));
            entry.taken.extend(new.map(|run| (run.clone(), RawPath(edit.path.clone()))));
        }
        match report.written.is_empty() && entry.taken.is_empty() && entry.moves.is_empty() {
            true => entry.remove()?,
            false => entry.save()?,
        }
        Ok(report.sorted())
    }
}

const HIDDEN: &str = "yours was hidden from the agent, and stays as it is";
