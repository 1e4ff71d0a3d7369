//! The three-way merge of one path.
//!
//! As in git, "ours" is what the folder has, and "theirs" is what comes in from a run.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;

use super::folder::{Folder, New, Side};
use super::lines::{merge_lines, with_own_lines};
use crate::changes::version::{has_same_content, is_identical, is_text};
use crate::changes::{Edit, Edits, Kind, Version};

/// For each path, the runs whose change to it a folder has had.
pub(crate) type AppliedPaths = HashSet<(String, PathBuf)>;

/// The result of a merge.
pub(crate) enum Merged {
    /// The folder needs no change.
    Settled,
    /// What the path is to hold, or `None` to remove it.
    Clean(Option<New>),
    Conflict(Conflict),
}

pub(crate) struct Conflict {
    pub why: &'static str,
    /// Both sides, between git's conflict markers, if it is a conflict of lines.
    pub marked: Option<New>,
}

fn conflict(why: &'static str) -> Merged {
    Merged::Conflict(Conflict { why, marked: None })
}

/// One path of a run's edits, beside the folder that it is to be merged into.
pub(crate) struct Merge<'a> {
    pub edits: &'a Edits,
    pub edit: &'a Edit,
    pub folder: &'a Folder,
    pub ours: Option<&'a Version>,
}

impl Merge<'_> {
    /// Each run that has changed the path, with what it left there. The edit's own run is last.
    pub fn history(&self) -> Vec<(&str, Option<&Version>)> {
        let carried = self.edit.carried.iter().map(|step| (step.run.as_str(), step.version.as_ref()));
        carried.chain([(self.edits.run.identity.as_str(), self.edit.after.as_ref())]).collect()
    }

    /// How many steps of the history the folder has had, and the version that the last of them left.
    /// That is the base of the merge: what the user has done to it since is their own change.
    pub fn base(&self, taken: &AppliedPaths) -> (usize, Option<&Version>) {
        let history = self.history();
        let is_taken = |run: &str| taken.contains(&(run.to_owned(), self.edit.path.clone()));
        // A file can come to hold an earlier run's version without `apply`, as by a merge of its commits.
        let is_held = |place: usize, version: Option<&Version>| {
            place < self.edit.carried.len()
                && has_same_content(version, self.ours)
                && !has_same_content(self.edit.before.as_ref(), self.ours)
        };
        let mut steps = history.into_iter().enumerate();
        match steps.rfind(|(place, (run, version))| is_taken(run) || is_held(*place, *version)) {
            Some((place, (_, version))) => (place + 1, version),
            None => (0, self.edit.before.as_ref()),
        }
    }

    /// Makes the change from `base` to `theirs` in what the folder has.
    pub fn three_way(&self, base: Option<&Version>, theirs: Option<&Version>) -> io::Result<Merged> {
        if let (None, None, Some(theirs)) = (base, self.ours, theirs) {
            return Ok(Merged::Clean(Some(New::like(theirs))));
        }
        let [base, theirs] =
            [base, theirs].map(|side| side.map(|side| self.edits.with_digest(&self.edit.path, side)));
        let (base, theirs) = (base.as_ref(), theirs.as_ref());
        Ok(match (self.ours, theirs) {
            _ if is_identical(base, theirs) => Merged::Settled,
            (None, None) => Merged::Settled,
            (None, Some(_)) => conflict("the agent changed it, and your folder does not have it"),
            (Some(_), None) if has_same_content(base, self.ours) => Merged::Clean(None),
            (Some(_), None) => conflict("the agent removed it, and you have changed it"),
            (Some(ours), Some(theirs)) => self.both_present(base, ours, theirs)?,
        })
    }

    fn both_present(&self, base: Option<&Version>, ours: &Version, theirs: &Version) -> io::Result<Merged> {
        // Only the permission bits that the agent changed come over.
        let changed = base.map_or(0, |base| base.mode ^ theirs.mode);
        let mode = (ours.mode & !changed) | (theirs.mode & changed);
        let with = |content: Side| Merged::Clean(Some(New { kind: ours.kind, mode, content }));
        let keep_ours =
            || if mode == ours.mode || ours.kind != Kind::File { Merged::Settled } else { with(Side::Ours) };
        if has_same_content(Some(ours), Some(theirs)) || has_same_content(base, Some(theirs)) {
            return Ok(keep_ours());
        }
        let Some(base) = base else { return Ok(conflict("the agent added it, and you have one too")) };
        if has_same_content(Some(base), Some(ours)) {
            let is_same_kind = ours.kind == theirs.kind;
            return Ok(if is_same_kind {
                with(Side::Theirs(theirs.clone()))
            } else {
                Merged::Clean(Some(New::like(theirs)))
            });
        }
        if [base, ours, theirs].iter().any(|side| side.kind != Kind::File || side.is_large()) {
            return Ok(conflict("you and the agent both changed it, and it is not text that can be merged"));
        }
        let path = &self.edit.path;
        let own = self.folder.open(path, Kind::File)?.into_bytes()?;
        let new = self.edits.open(path, theirs)?.into_bytes()?;
        if !is_text(&own) || !is_text(&new) {
            return Ok(conflict("you and the agent both changed it, and it is not text that can be merged"));
        }
        let Some(old) = self.edits.bytes(path, base).filter(|old| is_text(old)) else {
            return Ok(conflict("you and the agent both changed it, and what it held before was not kept"));
        };
        let restored = self.edits.is_withheld(path).then(|| with_own_lines(&old, &own, &new)).flatten();
        Ok(match restored.map_or_else(|| merge_lines(&old, &own, &new), |merged| Ok(Ok(merged)))? {
            Ok(merged) if merged == own => keep_ours(),
            Ok(merged) => with(Side::Merged(merged)),
            Err(marked) => Merged::Conflict(Conflict {
                why: "you and the agent changed the same lines",
                marked: Some(New { kind: Kind::File, mode, content: Side::Merged(marked) }),
            }),
        })
    }
}
