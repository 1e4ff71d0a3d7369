//! The branch that the user has checked out: noticing that it is another, and merging commits into it.
//!
//! The files come home by the ordinary merge. So the merge of commits is made without the working tree,
//! and only the branch and the index move.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::folder::Folder;
use crate::git::{self, in_repository};
use crate::{Edits, Report, Repository, refs};

/// A checked-out branch that `apply --commits` moved.
#[derive(Serialize, Deserialize)]
pub(crate) struct Move {
    #[serde(with = "sandbox::raw_path")]
    pub repository: PathBuf,
    /// `None` for a branch that had no commit.
    from: Option<String>,
    to: String,
}

impl Edits {
    /// The branch that the run began on and the one that `folder` has now, if the edits were not made for that.
    pub fn change_of_branch(&self, folder: &Path) -> Option<(&str, String)> {
        let (then, now) = (self.run.branch.as_deref()?, git::branch(folder)?);
        let top = self.repositories.iter().find(|repository| repository.path == Path::new(".git"));
        let agents = top.and_then(|top| top.after.get("HEAD")?.strip_prefix("ref: refs/heads/"));
        let is_the_runs = Path::new(&now).starts_with(self.branch_stem());
        (now != then && Some(now.as_str()) != agents && !is_the_runs).then_some((then, now))
    }

    pub(crate) fn merge_commits(&self, folder: &Folder, report: &mut Report) -> Vec<Move> {
        // Without all of the files, the working tree would seem to take the commits back.
        let files_are_home = report.is_complete();
        let mut moves = Vec::new();
        for repository in &self.repositories {
            let (Some(commit), Some(own)) = (repository.own_commit(), repository.in_folder(folder)) else {
                continue;
            };
            if git::contains(&own, "HEAD", commit) {
                continue;
            }
            let merged = match files_are_home {
                true => self.merge_into(&own, repository, commit),
                false => Err(io::Error::other("not all of the files have come home")),
            };
            match merged {
                Ok(moved) => {
                    report.moved.push(repository.path.clone());
                    moves.push(moved);
                }
                Err(error) => report.skip(&repository.path, format!("its commits are not merged: {error}")),
            }
        }
        moves
    }

    fn merge_into(&self, own: &Path, repository: &Repository, commit: &str) -> io::Result<Move> {
        let from = head(own);
        let stayed_on_its_branch = repository.before.get("HEAD") == repository.after.get("HEAD");
        let to = match &from {
            // Where the agent amended or rebased, and the user did nothing, its history is the new one.
            Some(from) if stayed_on_its_branch && refs::checked_out(&repository.before) == Some(from) => {
                commit.to_owned()
            }
            Some(from) if !git::contains(own, commit, from) => {
                let tree = git::line(in_repository(own).args(["merge-tree", "--write-tree", from, commit]));
                let tree = tree.map_err(|_| {
                    io::Error::other("they conflict with yours, or git is older than 2.38; use `apply --undo`, and then `git merge`")
                })?;
                let message = format!("Merge branch '{}'", self.branch_stem());
                git::line(in_repository(own).args([
                    "commit-tree",
                    &tree,
                    "-p",
                    from,
                    "-p",
                    commit,
                    "-m",
                    &message,
                ]))?
            }
            _ => commit.to_owned(),
        };
        move_head(own, from.as_deref(), Some(&to))?;
        Ok(Move { repository: repository.path.clone(), from, to })
    }
}

impl Repository {
    /// The commit that the agent ended on, if it is none that the run began with.
    fn own_commit(&self) -> Option<&str> {
        let commit = refs::checked_out(&self.after).filter(|commit| refs::is_id(commit))?;
        (!self.before.values().any(|old| old == commit)).then_some(commit)
    }
}

impl Move {
    pub fn take_back(&self, folder: &Path) -> io::Result<()> {
        let own = folder.join(&self.repository);
        match head(&own) {
            now if now == self.from => Ok(()),
            now if now.as_ref() == Some(&self.to) => move_head(&own, Some(&self.to), self.from.as_deref()),
            _ => Err(io::Error::other(
                "its branch has moved on since the commits were merged, so nothing is undone",
            )),
        }
    }
}

fn head(own: &Path) -> Option<String> {
    git::line(in_repository(own).args(["rev-parse", "--verify", "--quiet", "HEAD"])).ok()
}

/// Moves the branch and the index. What the user has staged in other files stays staged.
fn move_head(own: &Path, from: Option<&str>, to: Option<&str>) -> io::Result<()> {
    let empty = git::line(in_repository(own).args(["hash-object", "-t", "tree", "--stdin"]))?;
    let trees = [from, to].map(|commit| commit.unwrap_or(&empty));
    git::output(in_repository(own).args(["read-tree", "-m", "-i"]).args(trees)).map_err(|error| {
        io::Error::other(format!(
            "you have staged changes to the same files, which `git reset` unstages ({error})"
        ))
    })?;
    let mut update = in_repository(own);
    update.args(["update-ref", "-m", "proofrange apply"]);
    match to {
        Some(to) => update.args(["HEAD", to, from.unwrap_or("")]),
        None => update.args(["-d", "HEAD"]),
    };
    git::output(&mut update).map(drop)
}
