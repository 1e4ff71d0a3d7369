//! Merges the agent's commits into the branch that the user has checked out, and notices when that is not the
//! branch which the run was for.
//!
//! The files are applied by the ordinary merge. So the commits are merged without the working tree, and only
//! the branch and the index move.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use super::branch_move::{BranchMove, head, move_head};
use super::journal::Applied;
use super::report::Report;
use crate::changes::{Edits, Repository};
use crate::git::{self, Scratch, in_repository};
use crate::merge::Folder;
use crate::refs;
use crate::risk::STAND_IN;

/// While one of these is in a repository, git is in the middle of that work.
const UNFINISHED: &[(&str, &str)] = &[
    ("MERGE_HEAD", "merge"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("BISECT_START", "bisect"),
];

/// How many earlier merges are checked for commits that the user has dropped. Each takes a run of git, and an
/// agent seldom builds on an older one.
const MAX_MOVES_CHECKED: usize = 20;

impl Edits {
    /// The branch that the run began on and the one that `folder` has now, if the edits were not made for that.
    pub fn change_of_branch(&self, folder: &Path) -> Option<(&str, String)> {
        let (then, now) = (self.run.branch.as_deref()?, git::branch(folder)?);
        let agents = self.top_repository().and_then(Repository::last_branch);
        let is_the_runs = Path::new(&now).starts_with(self.branch_stem());
        (now != then && Some(now.as_str()) != agents && !is_the_runs).then_some((then, now))
    }

    /// Why the workspace's last files are not simply work on top of its first, if they are not.
    pub(crate) fn doubt_about_last_files(&self, folder: &Folder) -> Option<String> {
        let top = self.top_repository()?;
        let is_added = |name: &str| {
            let path = top.path.join(name);
            self.all
                .iter()
                .any(|edit| edit.before.is_none() && edit.after.is_some() && edit.path.starts_with(&path))
        };
        if let Some((_, work)) = UNFINISHED.iter().find(|(name, _)| is_added(name)) {
            return Some(format!("the agent ended in the middle of a {work}"));
        }
        let is_followed =
            top.last_branch().is_some_and(|last| git::branch(&folder.path).as_deref() == Some(last));
        let (own, commit) = top.in_folder(folder).zip(top.own_commit())?;
        let objects = self.scratch_for(top, Some(&own), commit).ok()?;
        if top.before.get("HEAD") == top.after.get("HEAD") {
            // Once the user has taken the agent's history, or dropped that commit too, nothing is lost.
            let first = top.first_commit().filter(|first| !git::contains(objects.path(), commit, first));
            let first = first.filter(|first| git::contains(&own, "HEAD", first))?;
            return Some(format!("the agent rewrote or dropped your commit {first:.7}"));
        }
        (!is_followed && top.has_left_its_history(objects.path())).then(|| {
            let place = top.last_branch().map_or("an older commit".to_owned(), |last| format!("`{last}`"));
            format!("the agent ended on {place}, so its files lack commits that the run began with")
        })
    }

    pub(crate) fn merge_commits(
        &self,
        folder: &Folder,
        applied: &Applied,
        dry_run: bool,
        report: &mut Report,
    ) -> Vec<BranchMove> {
        // Without all of the files, the working tree would seem to take the commits back.
        let files_are_applied = report.is_complete();
        let mut moves = Vec::new();
        for repository in &self.repositories {
            let Some(own) = repository.in_folder(folder) else { continue };
            if let Some(why) = self.why_a_branch_is_left_aside(repository, &own) {
                report.skip(&repository.path, why);
            }
            let Some(commit) = repository.own_commit() else { continue };
            if git::contains(&own, "HEAD", commit) {
                continue;
            }
            let merge = || {
                // A dry run has fetched nothing, and writes nothing in the user's repository.
                let scratch =
                    dry_run.then(|| self.scratch_for(repository, Some(&own), commit)).transpose()?;
                let objects = scratch.as_ref().map_or(own.as_path(), |scratch| scratch.path());
                if let Some(branch) = self.branch_to_return_to(repository, folder, &own) {
                    return Err(io::Error::other(format!("they build on `{branch}`, so switch to it first")));
                } else if let Some(why) = repository.why_not_to_merge(&own, objects, commit, applied) {
                    return Err(io::Error::other(why));
                } else if !files_are_applied {
                    return Err(io::Error::other("some of the changes are not applied"));
                }
                let from = head(&own);
                let tree = repository.merged_tree(objects, from.as_deref(), commit)?;
                let to = match dry_run {
                    true => commit.to_owned(),
                    false => self.move_branch(&own, from.as_deref(), commit, tree)?,
                };
                Ok(BranchMove { repository: repository.path.clone(), from, to, merged: commit.to_owned() })
            };
            match merge() {
                Ok(moved) => {
                    report.moved.push(repository.path.clone());
                    moves.push(moved);
                }
                Err(error) => report.skip(&repository.path, format!("its commits are not merged: {error}")),
            }
        }
        moves
    }

    /// The branch that the run began on, if the user has left it for one that lacks its commits.
    fn branch_to_return_to(&self, repository: &Repository, folder: &Folder, own: &Path) -> Option<&str> {
        let (then, _) =
            self.change_of_branch(&folder.path).filter(|_| repository.path == Path::new(".git"))?;
        let first = repository.first_commit()?;
        (git::contains(own, &format!("refs/heads/{then}"), first) && !git::contains(own, "HEAD", first))
            .then_some(then)
    }

    /// The user will miss any branch if the agent ended on none of its own, and else an earlier run's.
    fn why_a_branch_is_left_aside(&self, repository: &Repository, own: &Path) -> Option<String> {
        let is_an_earlier_runs = |id: &String| {
            repository.after.iter().any(|(name, at)| at == id && name.starts_with("refs/heads/proofrange/"))
        };
        let is_missed = |(_, id): &(String, String)| {
            let is_within = |last| {
                self.scratch_for(repository, Some(own), id).is_ok_and(|all| {
                    git::contains(all.path(), last, id) || repository.has_redone(&all, id, last)
                })
            };
            repository.own_commit().is_none_or(|last| is_an_earlier_runs(id) && !is_within(last))
                && !git::contains(own, "HEAD", id)
        };
        let (name, id) = repository.branches_to_make(&self.branch_stem()).into_iter().find(is_missed)?;
        // The files of an earlier run are applied with this run's, and would stand in the way of `git merge`.
        Some(match is_an_earlier_runs(&id) {
            true => {
                format!("`{name}` has an earlier run's commits, so use `apply --commits` on that run too")
            }
            false => format!("the agent did not end on its commits, so merge them with `git merge {name}`"),
        })
    }

    /// Moves the user's branch to `commit`, or to a merge with it that has `tree`. Gives where it is then.
    fn move_branch(
        &self,
        own: &Path,
        from: Option<&str>,
        commit: &str,
        tree: Option<String>,
    ) -> io::Result<String> {
        let message = format!("Merge branch '{}'", self.branch_stem());
        let to = match from.zip(tree) {
            Some((from, tree)) => git::line(in_repository(own).args([
                "commit-tree",
                &tree,
                "-p",
                from,
                "-p",
                commit,
                "-m",
                &message,
            ]))?,
            None => commit.to_owned(),
        };
        move_head(own, from, Some(&to)).map(|()| to)
    }
}

impl Repository {
    /// The tree of a merge of the agent's `commit` with the user's `head`. `None` if the branch can simply move.
    fn merged_tree(&self, objects: &Path, head: Option<&str>, commit: &str) -> io::Result<Option<String>> {
        // Where the agent amended or rebased, and the user did nothing, its history is the new one.
        let is_where_it_began = |head: &str| {
            self.before.get("HEAD") == self.after.get("HEAD") && self.first_commit() == Some(head)
        };
        let Some(head) =
            head.filter(|head| !is_where_it_began(head) && !git::contains(objects, commit, head))
        else {
            return Ok(None);
        };
        git::line(in_repository(objects).args(["merge-tree", "--write-tree", head, commit])).map(Some).map_err(|_| {
            io::Error::other("they conflict with yours, or git is older than 2.38; use `apply --undo`, and then `git merge`")
        })
    }

    pub(super) fn first_commit(&self) -> Option<&str> {
        refs::checked_out(&self.before).filter(|first| refs::is_id(first)).map(AsRef::as_ref)
    }

    /// Whether the commits up to `last` change each file that an earlier run's, up to `earlier`, do. The agent got
    /// those changes as uncommitted ones, so it has then committed them anew.
    fn has_redone(&self, objects: &Scratch, earlier: &str, last: &str) -> bool {
        let changed = |tip: &str| {
            let range = format!("{}...{tip}", self.first_commit()?);
            let printed =
                git::output(objects.git().args(["diff", "--name-only", "--no-renames", "-z", &range, "--"]));
            Some(HashSet::<PathBuf>::from_iter(git::paths(&printed.ok()?)))
        };
        changed(earlier).zip(changed(last)).is_some_and(|(earlier, last)| earlier.is_subset(&last))
    }

    /// Whether the agent went to another branch or commit, which does not build on the one that it began on.
    fn has_left_its_history(&self, objects: &Path) -> bool {
        let commits = self.first_commit().zip(self.own_commit());
        self.before.get("HEAD") != self.after.get("HEAD")
            && commits.is_some_and(|(first, last)| !git::contains(objects, last, first))
    }

    /// Why a merge of `commit` would put more on the user's branch than the agent's own work.
    fn why_not_to_merge(
        &self,
        own: &Path,
        objects: &Path,
        commit: &str,
        applied: &Applied,
    ) -> Option<String> {
        let is_there = |name| {
            git::path_from(in_repository(own), &["--git-path", name]).is_some_and(|path| path.exists())
        };
        if let Some((_, work)) = UNFINISHED.iter().find(|(name, _)| is_there(name)) {
            return Some(format!("you are in the middle of a {work}"));
        }
        let checked_out = git::line(in_repository(own).args(["branch", "--show-current"])).ok();
        if self.has_left_its_history(objects) && checked_out.as_deref() != self.last_branch() {
            return Some("they build on another branch than yours".to_owned());
        }
        let merged = applied
            .moves
            .iter()
            .filter(|moved| moved.repository == self.path)
            .map(|moved| moved.merged.as_str());
        // The most recent come first, so that the advice leaves out all that was dropped.
        let mut known =
            merged.rev().take(MAX_MOVES_CHECKED).filter(|old| *old != commit).chain(self.first_commit());
        if let Some(dropped) =
            known.find(|old| git::contains(objects, commit, old) && !git::contains(own, "HEAD", old))
        {
            return Some(format!(
                "they would bring back a commit that your branch no longer has; use `apply --undo`, and then `git cherry-pick {dropped}..{commit}`"
            ));
        }
        let has_stand_in = |option: &str| {
            let mut log = in_repository(objects);
            log.args(["log", "--format=%H", "--no-patch", "--no-textconv", "--no-show-signature"]);
            log.arg(format!("{option}^{}$", STAND_IN.trim_end()))
                .arg(commit)
                .args(head(own).map(|head| format!("^{head}")));
            git::output(&mut log).is_ok_and(|found| !found.is_empty())
        };
        (has_stand_in("-G") || has_stand_in("--grep="))
            .then(|| "one of them has the stand-in for a withheld file or message".to_owned())
    }
}
