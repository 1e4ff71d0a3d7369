//! Runs the operator's git.
//!
//! A repository's own settings can name programs, and a workspace may have come from anyone. So in one,
//! git is only asked questions, with no transport. What writes happens in a [`Scratch`] repository.
//! The exception is `apply`, whose fetch goes into the operator's working copy.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub(crate) fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.args(["-c", "core.fsmonitor=false"]).env("GIT_ALLOW_PROTOCOL", "none");
    // These would point it at another repository, as they do inside a hook.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"] {
        command.env_remove(variable);
    }
    command.current_dir(folder).stdin(Stdio::null());
    command
}

/// Gives its standard output, without the last newline.
pub(crate) fn output(command: &mut Command) -> io::Result<Vec<u8>> {
    let mut output =
        command.output().map_err(|error| io::Error::other(format!("cannot run git: {error}")))?;
    if !output.status.success() {
        return Err(io::Error::other(format!("git: {}", String::from_utf8_lossy(&output.stderr).trim())));
    }
    output.stdout.pop_if(|last| *last == b'\n');
    Ok(output.stdout)
}

/// What `git rev-parse` prints for `arguments`, as an absolute path.
pub(crate) fn path(folder: &Path, arguments: &[&str]) -> Option<PathBuf> {
    let printed = output(git(folder).args(["rev-parse", "--path-format=absolute"]).args(arguments));
    printed.ok().map(|bytes| OsString::from_vec(bytes).into())
}

/// The files that it tracks, from `folder` down. None if it is no repository.
pub(crate) fn tracked(folder: &Path) -> Vec<PathBuf> {
    let listed = output(git(folder).args(["ls-files", "-z"])).unwrap_or_default();
    let paths = listed.split(|byte| *byte == 0).filter(|path| !path.is_empty());
    paths.map(|path| OsString::from_vec(path.to_vec()).into()).collect()
}

/// An empty repository with no settings and no hooks, which can read another's objects.
pub(crate) struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn beside(repository: &Path) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("proofrange-git-").tempdir()?;
        let format = OsString::from_vec(output(git(repository).args(["rev-parse", "--show-object-format"]))?);
        output(git(folder.path()).args(["init", "--template=", "--object-format"]).arg(format))?;
        let objects = path(repository, &["--git-path", "objects"]).unwrap_or_default();
        std::fs::write(
            folder.path().join(".git/objects/info/alternates"),
            objects.as_os_str().as_encoded_bytes(),
        )?;
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }
}
