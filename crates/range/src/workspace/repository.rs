//! Makes the repository in a workspace's copy stand by itself, in git's plain layout.
//!
//! A linked worktree, a submodule and a clone with `--separate-git-dir` have their repository elsewhere, and
//! one with alternates has its objects elsewhere. All that is gathered into the copy's own `.git`, so the rest
//! of Proofrange knows one layout, and the user's repository stays out of the agent's reach.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use edits::git::{self, in_repository};
use sandbox::{Found, Left, Treatment};

use crate::secrets::history::Copy;

/// What all the worktrees of a repository share. Each has the rest for itself.
const SHARED: &[&str] = &[
    "config",
    "description",
    "hooks",
    "info",
    "lfs",
    "logs",
    "objects",
    "packed-refs",
    "refs",
    "rr-cache",
    "shallow",
];
/// These lie under what is shared, and are not.
const NOT_SHARED: &[&str] =
    &["info/sparse-checkout", "logs/HEAD", "refs/bisect", "refs/rewritten", "refs/worktree"];
/// These tell of the layout that is left behind.
const OF_THE_LAYOUT: &[&str] = &["commondir", "gitdir", "locked", "worktrees"];
const PASSED_OVER: &str = "it is another worktree's";
/// Git follows a chain of alternates no further.
const MAX_ALTERNATES: usize = 5;

/// Judges what was found as if it lay at that path of the workspace.
pub(super) type Treat<'a> = &'a (dyn Fn(&Found<'_>, &Path) -> Treatment + Sync);

/// A copy of `origin`, and what it is made with.
pub(super) struct Gathering<'a> {
    pub origin: &'a Path,
    pub copy: Copy<'a>,
    pub room: u64,
    pub treat: Treat<'a>,
    /// What has been withheld or replaced.
    pub left: &'a mut Vec<Left>,
}

impl Gathering<'_> {
    pub fn make_whole(&mut self) -> io::Result<()> {
        let (own, top) = (self.origin.join(".git"), Path::new(".git"));
        let mut shared = own.clone();
        if own.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
            let ask = |option| git::path_from(in_repository(&own), &[option]);
            let lost = || io::Error::other("git does not find the repository that `.git` names");
            let private = ask("--git-dir").ok_or_else(lost)?;
            shared = ask("--git-common-dir").ok_or_else(lost)?;
            self.gather(&shared, &private)?;
            self.repoint_submodules(&private)?;
        }
        if self.copy.manifest.facts(&top.join("objects/info/alternates")).is_some() {
            self.take_in_alternates(&shared.join("objects"), MAX_ALTERNATES)?;
            self.copy.remove_all(&top.join("objects/info/alternates"))?;
        }
        if shared.join("reftable").is_dir() {
            self.unpack_reftable(&own)?;
        }
        self.settle_lfs(&own, &shared)?;
        let modules = self.copy.manifest.files_under(&top.join("modules"));
        let mut repositories =
            modules.iter().filter(|file| file.ends_with("config")).filter_map(|file| file.parent());
        repositories.try_for_each(|repository| self.keep_lfs_within(repository))
    }

    /// The `lfs.storage` of a repository in the copy. A link in place of the usual store is removed.
    fn moved_lfs_store(&mut self, repository: &Path) -> io::Result<Option<PathBuf>> {
        let (usual, settings) = (repository.join("lfs"), repository.join("config"));
        if self.copy.root.join(&usual).is_symlink() {
            self.copy.remove_all(&usual)?;
        }
        if !self.copy.manifest.facts(&settings).is_some_and(|facts| facts.is_file()) {
            return Ok(None);
        }
        let file = self.copy.root.join(settings);
        // Most repositories can be told without starting git.
        if !String::from_utf8_lossy(&fs::read(&file)?).to_lowercase().contains("storage") {
            return Ok(None);
        }
        let stated =
            git::line(git::git(Path::new("/")).args(["config", "--file"]).arg(file).arg("lfs.storage"));
        Ok(stated.ok().map(PathBuf::from))
    }

    /// What the agent adds to a store outside a submodule's repository would end with the run.
    fn keep_lfs_within(&mut self, repository: &Path) -> io::Result<()> {
        let leads_out = |store: PathBuf| store.is_absolute() || store.iter().any(|part| part == "..");
        match self.moved_lfs_store(repository)?.is_some_and(leads_out) {
            true => self.unset(&repository.join("config"), &["lfs.storage"]),
            false => Ok(()),
        }
    }

    /// Gives Git LFS its usual store, where the run looks for what the agent adds. A store outside the repository
    /// may hold other projects' files, so the copy gets none of that.
    fn settle_lfs(&mut self, own: &Path, shared: &Path) -> io::Result<()> {
        let (usual, settings) = (Path::new(".git/lfs"), Path::new(".git/config"));
        if self.moved_lfs_store(Path::new(".git"))?.is_none() {
            return Ok(());
        }
        let store = edits::lfs::Store::of(own)?.0.canonicalize().unwrap_or_default();
        let inside =
            store.strip_prefix(shared.canonicalize()?).ok().filter(|inside| inside.file_name().is_some());
        if let Some(old) = inside.map(|inside| Path::new(".git").join(inside)).filter(|old| old != usual) {
            self.copy.remove_all(&old)?;
            self.add_files(&store, usual, |_| true)?;
        }
        self.unset(settings, &["lfs.storage"])
    }

    fn gather(&mut self, shared: &Path, private: &Path) -> io::Result<()> {
        let (top, is_linked) = (Path::new(".git"), shared != private);
        let is_under = |inside: &Path, names: &[&str]| names.iter().any(|name| inside.starts_with(name));
        let is_wanted = |inside: &Path| match is_linked {
            true => is_under(inside, SHARED) && !is_under(inside, NOT_SHARED),
            false => !is_under(inside, OF_THE_LAYOUT),
        };
        self.copy.remove_all(top)?;
        let treat = |found: &Found<'_>| {
            let inside = found.path.strip_prefix(shared).unwrap_or(found.path);
            Ok(if is_wanted(inside) {
                (self.treat)(found, &top.join(inside))
            } else {
                Treatment::Withhold(PASSED_OVER)
            })
        };
        let (manifest, left) =
            sandbox::copy_tree(Some(shared), &self.copy.root.join(top), self.copy.owner, self.room, treat)?;
        self.copy.manifest.graft(top, manifest);
        let left = left.into_iter().filter(|left| is_wanted(&left.path));
        self.left.extend(left.map(|left| Left { path: top.join(&left.path), ..left }));
        if is_linked {
            self.add_files(private, top, |inside| !is_under(inside, OF_THE_LAYOUT))?;
        }
        for settings in ["config", "config.worktree"].map(|name| top.join(name)) {
            self.unset(&settings, &["core.bare", "core.worktree"])?;
        }
        Ok(())
    }

    /// Adds the files under `from` at `to`, but for those that the copy has already.
    fn add_files(&mut self, from: &Path, to: &Path, is_wanted: impl Fn(&Path) -> bool) -> io::Result<()> {
        let mut files = Vec::new();
        sandbox::survey(from, |found| {
            let inside = found.path.strip_prefix(from).unwrap_or(found.path);
            if found.is_file() && is_wanted(inside) {
                files.push((found.path.to_owned(), to.join(inside), (self.treat)(found, &to.join(inside))));
            }
            is_wanted(inside)
        })?;
        files.retain(|(_, path, _)| self.copy.manifest.facts(path).is_none());
        for (source, path, treatment) in files {
            self.left.extend(treatment.left(&path));
            match treatment {
                Treatment::Copy => self.copy.add(&path, |file| fs::copy(&source, file).map(drop))?,
                Treatment::Replace(bytes, _) => self.copy.add(&path, |file| fs::write(file, bytes))?,
                Treatment::Withhold(_) => {}
            }
        }
        Ok(())
    }

    /// Each submodule's `.git` file names a folder under the repository that has just moved.
    fn repoint_submodules(&mut self, private: &Path) -> io::Result<()> {
        for file in self.copy.manifest.files_where(|name, facts| name == ".git" && facts.is_file()) {
            let repository = git::path_from(in_repository(&self.origin.join(&file)), &["--git-dir"]);
            let Some(inside) = repository.as_deref().and_then(|whole| whole.strip_prefix(private).ok())
            else {
                continue;
            };
            let (tree, repository) = (file.parent().unwrap_or(&file), Path::new(".git").join(inside));
            let way_up = PathBuf::from_iter(tree.iter().map(|_| ".."));
            self.copy.add(&file, |file| {
                fs::write(file, format!("gitdir: {}\n", way_up.join(&repository).display()))
            })?;
            self.unset(&repository.join("config"), &["core.worktree"])?;
        }
        Ok(())
    }

    fn take_in_alternates(&mut self, objects: &Path, depth: usize) -> io::Result<()> {
        let listed = fs::read_to_string(objects.join("info/alternates")).unwrap_or_default();
        for line in listed.lines().filter(|line| depth > 0 && !line.is_empty() && !line.starts_with('#')) {
            let other = objects.join(line).canonicalize()?;
            self.add_files(&other, Path::new(".git/objects"), is_of_an_object)?;
            self.take_in_alternates(&other, depth - 1)?;
        }
        Ok(())
    }

    /// Writes the refs as plain files, which are read without running git on what the agent has written.
    fn unpack_reftable(&mut self, own: &Path) -> io::Result<()> {
        let ask = |arguments: &[&str]| git::line(in_repository(own).args(arguments));
        let refs = ask(&["for-each-ref", "--format=%(objectname) %(refname)"])?;
        let branch = ask(&["symbolic-ref", "HEAD"]).map(|branch| format!("ref: {branch}"));
        let head = branch.or_else(|_| ask(&["rev-parse", "HEAD"]))?;
        for stale in [".git/reftable", ".git/refs"] {
            self.copy.remove_all(stale.as_ref())?;
        }
        let refs: String = refs.lines().flat_map(|line| [line, "\n"]).collect();
        self.copy.add(".git/packed-refs".as_ref(), |file| fs::write(file, refs))?;
        self.copy.add(".git/HEAD".as_ref(), |file| fs::write(file, format!("{head}\n")))?;
        self.unset(".git/config".as_ref(), &["extensions.refstorage"])
    }

    fn unset(&mut self, settings: &Path, keys: &[&str]) -> io::Result<()> {
        if !self.copy.manifest.facts(settings).is_some_and(|facts| facts.is_file()) {
            return Ok(());
        }
        let text = fs::read(self.copy.root.join(settings))?;
        self.copy.add(settings, |file| {
            fs::write(file, text)?;
            for key in keys {
                // It fails if the key is not set.
                _ = git::output(
                    git::git(Path::new("/")).args(["config", "--file"]).arg(file).args(["--unset-all", key]),
                );
            }
            Ok(())
        })
    }
}

/// Whether a path in a store of objects is a pack, a loose object, or a folder of those. An `alternates` file
/// can name any folder, so nothing else is taken from there.
fn is_of_an_object(inside: &Path) -> bool {
    match Vec::from_iter(inside.iter().map(|part| part.to_str().unwrap_or("?"))).as_slice() {
        [] | ["pack"] => true,
        [fan] => fan.len() == 2,
        ["pack", name] => name.starts_with("pack-"),
        [fan, name] => edits::refs::is_id(&format!("{fan}{name}")),
        _ => false,
    }
}
