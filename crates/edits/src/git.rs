//! Runs the user's git.
//!
//! A repository's own settings can name programs, and a workspace may have come from anyone. So in one,
//! git is only asked questions, with no transport. What writes happens in a [`Scratch`] repository.
//! The exception is `apply`, which works in the user's own working copy.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A git command that runs in `folder`, with no transport and no file monitor.
pub fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.args(["-c", "core.fsmonitor=false"]).env("GIT_ALLOW_PROTOCOL", "none");
    // These would point it at another repository, as they do inside a hook.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"] {
        command.env_remove(variable);
    }
    command.current_dir(folder).stdin(Stdio::null());
    command
}

/// A git command for the repository that this folder is, or that this `.git` file names.
pub fn in_repository(repository: &Path) -> Command {
    let mut command = git(repository.parent().unwrap_or(repository));
    command.env("GIT_DIR", repository);
    command
}

/// Runs the command and gives its standard output. If it fails, the error has git's first line.
pub fn output(command: &mut Command) -> io::Result<Vec<u8>> {
    let output = command.output().map_err(|error| io::Error::other(format!("cannot run git: {error}")))?;
    if !output.status.success() {
        let told = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(format!("git: {}", told.lines().next().unwrap_or("it failed"))));
    }
    Ok(output.stdout)
}

/// Runs the command and gives the one line that it prints.
pub fn line(command: &mut Command) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&output(command)?).trim_end().to_owned())
}

/// What `git rev-parse` prints for `arguments`, as an absolute path.
pub(crate) fn path(folder: &Path, arguments: &[&str]) -> Option<PathBuf> {
    path_from(git(folder), arguments)
}

/// What `git rev-parse` prints as an absolute path, with a command that is already set up.
pub fn path_from(mut git: Command, arguments: &[&str]) -> Option<PathBuf> {
    let mut printed = output(git.args(["rev-parse", "--path-format=absolute"]).args(arguments)).ok()?;
    printed.pop();
    Some(OsString::from_vec(printed).into())
}

/// What `git ls-files` lists with these options, from `folder` down. Nothing if that is in no repository.
pub(crate) fn listed(folder: &Path, options: &[&str]) -> Vec<PathBuf> {
    paths(&output(git(folder).args(["ls-files", "-z"]).args(options)).unwrap_or_default())
}

/// Splits what git has printed under `-z`.
pub fn paths(printed: &[u8]) -> Vec<PathBuf> {
    let paths = printed.split(|byte| *byte == 0).filter(|path| !path.is_empty());
    paths.map(|path| OsString::from_vec(path.to_vec()).into()).collect()
}

/// The branch that is checked out where `folder` lies. `None` outside any repository.
pub fn branch(folder: &Path) -> Option<String> {
    // Most folders that are in no repository can be recognised without starting git.
    folder.ancestors().find(|above| above.join(".git").exists())?;
    let name = line(git(folder).args(["branch", "--show-current"])).ok()?;
    Some(if name.is_empty() { "a detached HEAD".to_owned() } else { name })
}

/// The top of the working tree that `folder` is a part of. `None` if it is that top itself, or is ignored there.
pub fn top_above(folder: &Path) -> Option<PathBuf> {
    folder.ancestors().find(|above| above.join(".git").exists()).filter(|top| *top != folder)?;
    let top = path(folder, &["--show-toplevel"]).filter(|top| folder.starts_with(top))?;
    output(git(folder).args(["check-ignore", "."])).is_err().then_some(top)
}

/// The place in its repository's main working tree that matches `folder`, if that lies in a linked one.
pub fn in_main_worktree(folder: &Path) -> Option<PathBuf> {
    let top = folder
        .ancestors()
        .find(|above| above.join(".git").exists())
        .filter(|top| top.join(".git").is_file())?;
    let listed = paths(&output(git(top).args(["worktree", "list", "--porcelain", "-z"])).ok()?);
    let mut trees =
        listed.iter().filter_map(|line| Some(Path::new(line.to_str()?.strip_prefix("worktree ")?)));
    let main = trees.next()?;
    // Any folder can name a repository, so it counts only if the repository names it too.
    trees.any(|tree| tree == top).then(|| main.join(folder.strip_prefix(top).unwrap_or(folder)))
}

/// Where the repository at the top of `folder` keeps its own hooks, whatever its settings say.
pub fn hooks_folder(folder: &Path) -> Option<PathBuf> {
    let own = folder.join(".git");
    Some(if own.is_dir() { own } else { path(folder, &["--git-common-dir"])? }.join("hooks"))
}

/// Whether the history of `tip` has `commit` in it.
pub(crate) fn contains(repository: &Path, tip: &str, commit: &str) -> bool {
    let is_at = || {
        line(in_repository(repository).args(["rev-parse", "--verify", "--quiet", tip]))
            .is_ok_and(|id| id == commit)
    };
    // A tag may name what is no commit.
    output(in_repository(repository).args(["merge-base", "--is-ancestor", commit, tip])).is_ok()
        || (tip.starts_with("refs/tags/") && is_at())
}

/// Git's name for the kind of hash that gave this id.
pub fn object_format(id: &str) -> &'static str {
    if id.len() == 64 { "sha256" } else { "sha1" }
}

/// An empty repository with no settings and no hooks, which can read another's objects.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    /// Makes one in the temporary folder. It can read `objects`, whose kind of hash is `format`.
    pub fn over(objects: Option<&Path>, format: &str) -> io::Result<Self> {
        Self::within(&std::env::temp_dir(), objects, format)
    }

    /// Does what [`Self::over`] does, under `place`.
    pub fn within(place: &Path, objects: Option<&Path>, format: &str) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("proofrange-git-").tempdir_in(place)?;
        let at = |name: &str| folder.path().join(name);
        for name in ["objects/info", "objects/pack", "refs"] {
            fs::create_dir_all(at(name))?;
        }
        fs::write(at("HEAD"), "ref: refs/heads/none\n")?;
        let settings =
            format!("[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {format}\n");
        fs::write(at("config"), settings)?;
        if let Some(objects) = objects {
            fs::write(at("objects/info/alternates"), objects.as_os_str().as_encoded_bytes())?;
        }
        Ok(Self(folder))
    }

    /// The repository's folder.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// A git command for this repository. Its working tree is the same folder, and is never used.
    pub fn git(&self) -> Command {
        let mut command = git(self.path());
        command.env("GIT_DIR", self.path()).env("GIT_WORK_TREE", self.path());
        command.args(["-c", "core.hooksPath=/dev/null"]);
        command
    }
}
