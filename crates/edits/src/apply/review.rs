//! What a person wants to know before they apply a run: its commits, and what of it has not come home.

use std::io;
use std::path::{Path, PathBuf};

use super::journal::Journal;
use crate::changes::version::{has_same_content, is_identical};
use crate::changes::{Edits, Repository};
use crate::merge::{AppliedPaths, Folder};
use crate::{git, refs};

/// A longer list helps nobody, and the agent chooses its length.
const MAX_COMMITS: &str = "--max-count=200";

/// What of a run has not been applied to the folder that it came from.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Waiting {
    pub files: u64,
    pub has_commits: bool,
}

/// The commits that the agent has made on one branch. All of it is the agent's own text.
pub struct Commits {
    /// The branch that `apply` makes for them.
    pub branch: String,
    /// Each one's short id and subject, the oldest first.
    pub lines: Vec<String>,
    /// Their changes, if the agent ended elsewhere and its files therefore lack them.
    pub patch: Option<String>,
}

impl Edits {
    /// A change that the user has applied and taken back waits no longer, and nor does one that they have already.
    pub fn waiting(&self, journals: &Path) -> io::Result<Waiting> {
        let Some(origin) = self.origin() else { return Ok(Waiting::default()) };
        let journal = Journal::of(journals, origin);
        self.towards(&journal)?.waiting_for(&Folder::private(origin), &journal.applied()?.taken)
    }

    fn waiting_for(&self, folder: &Folder, taken: &AppliedPaths) -> io::Result<Waiting> {
        let mut waiting = Waiting::default();
        for (edit, _) in self.select_all().into_iter().filter(|(_, aside)| aside.is_none()) {
            let after = edit.after.as_ref().map(|after| self.with_digest(&edit.path, after));
            if is_identical(edit.last_taken(taken), after.as_ref()) {
                continue;
            }
            let is_there = || {
                folder
                    .find(&edit.path)
                    .is_ok_and(|own| has_same_content(own.as_ref().map(|own| &own.version), after.as_ref()))
                    && !has_same_content(edit.before.as_ref(), after.as_ref())
            };
            waiting.files +=
                u64::from(!taken.contains(&(self.run.identity.clone(), edit.path.clone())) && !is_there());
        }
        waiting.has_commits = self.repositories.iter().any(|repository| {
            let own = repository.in_folder(folder);
            let has_come = |(name, id): &(String, String)| {
                own.as_ref().is_some_and(|own| git::contains(own, name, id) || git::contains(own, "HEAD", id))
            };
            !repository.branches_to_make(&self.branch_stem()).iter().all(has_come)
        });
        Ok(waiting)
    }

    /// The top of the repository, if `folder` is a part of it that the workspace has too. The edits' paths count
    /// from the top, so they would land in the wrong place.
    pub fn top_meant_by(&self, folder: &Path) -> Option<PathBuf> {
        let origin = self.origin().filter(|origin| *origin != folder && origin.join(".git").exists())?;
        let top = git::top_above(folder)?;
        let is_a_part =
            origin.join(folder.strip_prefix(&top).ok()?).is_dir() && !git::listed(folder, &[]).is_empty();
        is_a_part.then_some(top)
    }

    /// The agent's commits in the workspace's own repository. `with_patches` asks for [`Commits::patch`].
    pub fn commits(&self, with_patches: bool) -> io::Result<Vec<Commits>> {
        let Some(repository) = self.top_repository() else { return Ok(Vec::new()) };
        let branches = repository.branches_to_make(&self.branch_stem());
        let Some((_, any)) = branches.first() else { return Ok(Vec::new()) };
        let own = self.origin().and_then(|origin| repository.in_folder(&Folder::private(origin)));
        let scratch = self.scratch_for(repository, own.as_deref(), any)?;
        let ask = |arguments: &[&str], id: &str| {
            let mut log = scratch.git();
            log.args([
                "log",
                "--reverse",
                "--no-color",
                "--no-show-signature",
                "--ignore-missing",
                MAX_COMMITS,
            ]);
            git::line(log.args(arguments).arg(id).arg("--not").args(earlier_tips(repository)))
        };
        let last = refs::checked_out(&repository.after).filter(|id| refs::is_id(id));
        let mut all = Vec::new();
        for (branch, id) in branches {
            let is_aside = || !last.is_some_and(|last| git::contains(scratch.path(), last, &id));
            let patch = || ask(&["--format=commit %h %s", "--patch", "--no-ext-diff", "--no-textconv"], &id);
            let patch = (with_patches && is_aside()).then(patch).transpose()?;
            all.push(Commits {
                branch,
                lines: ask(&["--format=%h %s"], &id)?.lines().map(str::to_owned).collect(),
                patch,
            });
        }
        Ok(all)
    }
}

/// Where the branches stood at the start. Those of earlier runs hold what the user may not have taken yet.
fn earlier_tips(repository: &Repository) -> impl Iterator<Item = &String> {
    const MAX_TIPS: usize = 2000;
    let is_the_users =
        |name: &str| name.starts_with("refs/heads/") && !name.starts_with("refs/heads/proofrange/");
    let branches = repository.before.iter().filter(move |(name, _)| is_the_users(name)).map(|(_, id)| id);
    refs::checked_out(&repository.before)
        .into_iter()
        .chain(branches)
        .filter(|id| refs::is_id(id))
        .take(MAX_TIPS)
}
