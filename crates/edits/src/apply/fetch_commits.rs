//! Brings the agent's commits into the user's repositories, on branches of their own.
//!
//! Of the agent's repository, only objects and the ids that its refs hold are used. They go into a new
//! repository with no settings and no hooks, and git checks each object as it fetches from there.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::report::Report;
use crate::changes::{Edit, Edits, IgnoreRules, Kind, Repository, STASH_SUFFIX};
use crate::git::{self, Scratch, git};
use crate::lfs;
use crate::merge::Folder;
use crate::refs::{self, is_id};
use crate::risk::{self, STAND_IN};

impl Edits {
    pub(crate) fn fetch_commits(&self, folder: &Folder, report: &mut Report) {
        for repository in &self.repositories {
            if let Err(error) = self.fetch_repository(repository, folder, report) {
                report.skip(&repository.path, format!("its commits cannot be brought over: {error}"));
            }
        }
        // A submodule's folder has a `.git` file, which is git's to write and to remove.
        let is_gone =
            |edit: &&Edit| edit.path.ends_with(".git") && edit.before.is_some() && edit.after.is_none();
        for edit in self.all.iter().filter(is_gone).filter(|edit| folder.path.join(&edit.path).is_file()) {
            let why = "the agent moved or removed this submodule; remove its `.git` file, and after the commits are merged run `git submodule update --init --force`";
            report.skip(&edit.path, why);
        }
    }

    fn fetch_repository(
        &self,
        repository: &Repository,
        folder: &Folder,
        report: &mut Report,
    ) -> io::Result<()> {
        if self.all.iter().any(|edit| edit.path.starts_with(repository.path.join("reftable"))) {
            return Err(io::Error::other("the repository keeps its refs in a reftable"));
        }
        let wanted = repository.refs_to_make(&self.branch_stem());
        if wanted.is_empty() {
            return Ok(());
        }
        if let Some(own) = repository.in_folder(folder) {
            let result = self.fetch(repository, &own, &wanted);
            // After a failure, each that can come does.
            let has_come = |one: &&(String, String)| {
                result.is_ok() || self.fetch(repository, &own, &[(*one).clone()]).is_ok()
            };
            let names = wanted.iter().filter(has_come).filter_map(|(name, _)| name.splitn(3, '/').nth(2));
            report.branches.extend(names.map(|name| (repository.path.clone(), name.to_owned())));
            report.has_commits_to_merge |=
                repository.own_commit().is_some_and(|commit| !git::contains(&own, "HEAD", commit));
            return result;
        }
        let top = self.working_tree(repository).ok_or_else(|| io::Error::other("it has no working tree"))?;
        if IgnoreRules::with_git(self, Some(&folder.path)).matching_part(&top.join(".git")).is_some() {
            return Ok(());
        }
        if !repository.before.is_empty() {
            return Err(io::Error::other("this folder does not have the repository that they belong to"));
        }
        self.create_repository(repository, folder, &top)?;
        report.moved.push(repository.path.clone());
        Ok(())
    }

    /// The folder that a repository's files are in. A submodule's has a file that names its repository.
    fn working_tree(&self, repository: &Repository) -> Option<PathBuf> {
        if repository.path.ends_with(".git") {
            return repository.path.parent().map(Path::to_owned);
        }
        let names_it = |edit: &&Edit| {
            let text = edit.after.as_ref().and_then(|after| self.bytes(&edit.path, after));
            text.is_some_and(|text| refs::named_by(&edit.path, &text).as_ref() == Some(&repository.path))
        };
        let file = self.all.iter().filter(|edit| edit.path.ends_with(".git")).find(names_it)?;
        file.path.parent().map(Path::to_owned)
    }

    /// Makes a repository that the agent began, with its branches and tags under their own names.
    fn create_repository(&self, repository: &Repository, folder: &Folder, top: &Path) -> io::Result<()> {
        let own = folder.path.join(top).join(".git");
        if folder.is_blocked(&top.join(".git"))? {
            return Err(io::Error::other("a file or a link stands where it needs a folder"));
        }
        let mut wanted = repository.refs_to_make(&self.branch_stem());
        let is_new = own.symlink_metadata().is_err();
        if is_new {
            fs::create_dir_all(folder.path.join(top))?;
            let format = git::object_format(wanted.first().map_or("", |(_, id)| id));
            git::output(git(&folder.path.join(top)).args(["init", "--quiet", "--object-format", format]))?;
            // Git fetches to no branch that is checked out, even before its first commit.
            git::output(git::in_repository(&own).args(["symbolic-ref", "HEAD", "refs/heads/proofrange"]))?;
            wanted.retain(|(name, _)| name.contains(STASH_SUFFIX));
            let named = repository.after.iter().filter(|(name, _)| refs::is_named_by_people(name));
            wanted.extend(named.map(|(name, id)| (name.clone(), id.clone())));
            let detached = repository.after.get("HEAD").filter(|head| is_id(head));
            wanted.extend(detached.map(|id| (format!("refs/heads/{}", self.branch_stem()), id.clone())));
        }
        let fetched = self.fetch(repository, &own, &wanted);
        if !is_new {
            return fetched;
        }
        fetched.or_else(|error| sandbox::remove_tree(&own).and(Err(error)))?;
        let head = repository.after.get("HEAD").map_or("", String::as_str);
        match head.strip_prefix("ref: ").filter(|branch| refs::is_named_by_people(branch)) {
            Some(branch) => git::output(git::in_repository(&own).args(["symbolic-ref", "HEAD", branch]))?,
            None if is_id(head) => {
                git::output(git::in_repository(&own).args(["update-ref", "--no-deref", "HEAD", head]))?
            }
            None => return Ok(()),
        };
        if refs::checked_out(&repository.after).is_some() {
            git::output(git::in_repository(&own).args(["read-tree", "HEAD"]))?;
        }
        Ok(())
    }

    /// Makes each of the `wanted` refs in the user's repository `own`, unless it has that commit already.
    fn fetch(&self, repository: &Repository, own: &Path, wanted: &[(String, String)]) -> io::Result<()> {
        self.copy_lfs_objects(repository, own)?;
        let wanted: Vec<_> = wanted.iter().filter(|(name, id)| !git::contains(own, name, id)).collect();
        let Some((_, any)) = wanted.first() else { return Ok(()) };
        let scratch = self.scratch_for(repository, Some(own), any)?;
        let mut fetch = git::in_repository(own);
        fetch.env("GIT_ALLOW_PROTOCOL", "file").args(["-c", "fetch.fsckObjects=true", "fetch", "--quiet"]);
        fetch.args(["--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc"]);
        fetch.args(["--update-shallow", "--no-prune"]).arg(scratch.path());
        for (index, (name, id)) in wanted.iter().enumerate() {
            fs::write(scratch.path().join(format!("refs/{index}")), id)?;
            fetch.arg(format!("refs/{index}:{name}"));
        }
        git::output(&mut fetch).map(drop)
    }

    /// Without these, a commit that points to one can be neither checked out nor pushed.
    fn copy_lfs_objects(&self, repository: &Repository, own: &Path) -> io::Result<()> {
        let new = |edit| Some((edit, repository.new_lfs_object(edit)?, edit.after.as_ref()?));
        let objects = Vec::from_iter(self.all.iter().filter_map(new));
        if objects.is_empty() {
            return Ok(());
        }
        let store = lfs::Store::of(own)?;
        for (edit, object, version) in objects {
            let write = |to: &Path| self.open(&edit.path, version)?.write(to, Kind::File, 0o666, false);
            store
                .add(&object, write)
                .map_err(|error| io::Error::other(format!("{}: {error}", object.display())))?;
        }
        Ok(())
    }

    /// A repository with the agent's new objects, over those of the user's `own`. `any` is one of their ids.
    pub(super) fn scratch_for(
        &self,
        repository: &Repository,
        own: Option<&Path>,
        any: &str,
    ) -> io::Result<Scratch> {
        let own_path = |name| git::path_from(git::in_repository(own?), &["--git-path", name]);
        let scratch = Scratch::over(own_path("objects").as_deref(), git::object_format(any))?;
        let mut shallow = own_path("shallow").and_then(|file| fs::read(file).ok());
        for edit in &self.all {
            let (Ok(inside), Some(after)) = (edit.path.strip_prefix(&repository.path), &edit.after) else {
                continue;
            };
            if repository.is_new_object(edit) {
                let file = scratch.path().join(inside);
                file.parent().map_or(Ok(()), fs::create_dir_all)?;
                self.open(&edit.path, after)?.write(&file, Kind::File, 0o600, true)?;
            } else if inside == Path::new("shallow") {
                shallow = self.bytes(&edit.path, after);
            }
        }
        if let Some(ids) = shallow {
            fs::write(scratch.path().join("shallow"), ids)?;
        }
        // The agent's repository had this object from the start, so it is no edit, and a commit may use it.
        fs::write(scratch.path().join("stand-in"), STAND_IN)?;
        git::output(scratch.git().args(["hash-object", "-w", "--no-filters", "stand-in"]))?;
        Ok(scratch)
    }
}

impl Repository {
    /// The user's own repository in the same place. If the agent began one at the top of a workspace that
    /// lies inside another, its commits go to that one.
    pub(crate) fn in_folder(&self, folder: &Folder) -> Option<PathBuf> {
        // In a linked worktree the submodules' repositories are elsewhere, with its own.
        if let Ok(name) = self.path.strip_prefix(".git/modules")
            && folder.path.join(".git").is_file()
        {
            let own = git::path(&folder.path, &["--git-dir"])?.join("modules").join(name);
            return own.join("HEAD").exists().then_some(own);
        }
        let own = folder.path.join(&self.path);
        let is_there = risk::in_repository(&self.path)
            && !folder.is_blocked(&self.path).ok()?
            && own.symlink_metadata().is_ok_and(|found| !found.is_symlink());
        match is_there {
            true => Some(own),
            false if self.path == Path::new(".git") => git::path(&folder.path, &["--git-dir"]),
            false => None,
        }
    }
}
