//! Works out what each edit means for the folder, and then writes it.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use sandbox::RawPath;

use super::journal::{Applied, Journal};
use super::meeting::Met;
use super::report::Report;
use super::request::{OnConflict, Request};
use crate::changes::version::{Location, has_same_content, is_identical};
use crate::changes::{Aside, Edit, Edits, Kind};
use crate::merge::{AppliedPaths, Conflict, Folder, Merge, Merged, Modes, New, Side, Write};
use crate::risk::{self, STAND_IN};

/// The longest path that the kernel takes, less room for a file's temporary name.
const MAX_PATH: usize = 4000;
const HIDDEN: &str = "yours was hidden from the agent, and stays as it is";

/// The writes that an `apply` is to make, and what it has to report so far.
pub(super) struct Plan<'a> {
    pub edits: &'a Edits,
    pub request: &'a Request<'a>,
    pub folder: &'a Folder,
    pub applied: &'a Applied,
    pub writes: Vec<Write<'a>>,
    /// The edits that need no write to count as applied.
    pub settled: Vec<&'a Edit>,
    pub report: Report,
}

impl<'a> Plan<'a> {
    pub fn new(edits: &'a Edits, request: &'a Request<'a>, folder: &'a Folder, applied: &'a Applied) -> Self {
        let (writes, settled, report) = Default::default();
        let mut plan = Self { edits, request, folder, applied, writes, settled, report };
        let none = AppliedPaths::new();
        for (edit, aside) in edits.select(Some(request.folder), request.paths) {
            match aside {
                Some(Aside::Ignored) => plan.report.ignored += 1,
                Some(Aside::Repository) => {}
                None => {
                    if let Err(error) =
                        plan.consider(edit, if request.again { &none } else { &applied.taken })
                    {
                        plan.report.skip(&edit.path, error);
                    }
                }
            }
        }
        if edits.is_incomplete {
            plan.report.skip(
                Path::new("."),
                "the bundle lacks some of the changes, and this machine has not kept them",
            );
        }
        plan
    }

    fn consider(&mut self, edit: &'a Edit, taken: &AppliedPaths) -> io::Result<()> {
        if let Some(why) = self.refusal(edit) {
            return Err(io::Error::other(why));
        }
        let present = self.folder.find(&edit.path)?;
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
        self.writes.push(Write::new(edit, present, new));
        Ok(())
    }

    /// Why the edit is never applied, whatever the user agrees to.
    fn refusal(&self, edit: &Edit) -> Option<&'static str> {
        let path = &edit.path;
        if self.edits.is_withheld(path) && edit.before.is_none() {
            return Some(HIDDEN);
        } else if risk::is_git_setting(path) && !self.folder.path.join(".git").is_dir() {
            return Some("this folder keeps no repository of its own, so make that change to git yourself");
        } else if self.folder.path.join(path).as_os_str().len() > MAX_PATH {
            return Some("its path is too long for this folder");
        }
        let after = edit.after.as_ref()?;
        let bytes = || self.edits.bytes(path, after).unwrap_or_default();
        match after.kind {
            Kind::Special => Some("it is a socket or a pipe"),
            _ if matches!(after.place, Location::Nowhere) => {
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

    /// The report of a dry run.
    pub fn foretell(self) -> Report {
        let Self { edits, request, folder, applied, writes, mut report, .. } = self;
        report.written.extend(writes.iter().map(|write| (write.edit.path.clone(), write.change())));
        for repository in edits.repositories.iter().filter(|_| request.paths.is_empty()) {
            let names = repository.refs_to_make(&edits.branch_stem()).into_iter();
            report.branches.extend(names.filter_map(|(name, _)| {
                Some((repository.path.clone(), name.splitn(3, '/').nth(2)?.to_owned()))
            }));
        }
        if request.commits {
            edits.merge_commits(folder, applied, true, &mut report);
        }
        report.sorted()
    }

    /// Makes the writes, merges the commits if that was asked for, and records both in the journal. `own` are the
    /// run's edits from its very start.
    pub fn carry_out(self, journal: &Journal, own: &Edits) -> io::Result<Report> {
        let Self { edits, request, folder, applied, writes, mut settled, mut report, .. } = self;
        let _held = journal.hold()?;
        let mut entry = journal.add(&edits.run.identity)?;
        let followed = writes.iter().filter_map(|write| Some((&write.edit.path, write.moved_to?)));
        entry.followed = followed.map(|(old, new)| (RawPath(old.clone()), RawPath(new.to_owned()))).collect();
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
                if !report.note(&write, result) {
                    failed.insert(&write.edit.path);
                    continue;
                }
                settled.push(write.edit);
                if let Some(New { content: Side::Theirs(version), .. }) = write.new {
                    entry.written.extend(version.digest);
                }
            }
            if !failed.is_empty() {
                reverse.all.retain(|edit| !failed.contains(&edit.path));
                entry.save_reverse(&reverse)?;
            }
        }
        if request.commits {
            entry.moves = edits.merge_commits(folder, applied, false, &mut report);
        }
        for edit in settled {
            let runs = edit.carried.iter().map(|step| &step.run);
            let runs = runs.chain((!edits.is_so_far).then_some(&edits.run.identity));
            let new = runs.filter(|run| {
                !run.is_empty() && !applied.taken.contains(&((*run).clone(), edit.path.clone()))
            });
            entry.taken.extend(new.map(|run| (run.clone(), RawPath(edit.path.clone()))));
            if edits.is_so_far && !is_identical(edit.last_taken(&applied.taken), edit.after.as_ref()) {
                let start = own.at(&edit.path).map_or(&edit.after, |own| &own.before).as_ref();
                let sides = [(edits, start), (edits, edit.after.as_ref())];
                entry.met.push(Met::keep(&entry.contents(), &edit.path, sides)?);
            }
        }
        match report.written.is_empty()
            && entry.taken.is_empty()
            && entry.met.is_empty()
            && entry.moves.is_empty()
        {
            true => entry.remove()?,
            false => entry.save()?,
        }
        Ok(report.sorted())
    }
}
