//! Runs the operator's git, in the operator's repository or in one that we made. Never in the agent's.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Gives its standard output, without the last newline.
pub(super) fn git(folder: &Path, arguments: &[&dyn AsRef<OsStr>]) -> io::Result<Vec<u8>> {
    let mut command = Command::new("git");
    command.args(["-c", "core.fsmonitor=false"]).args(arguments.iter().map(|argument| argument.as_ref()));
    // These would point it at another repository, as they do inside a hook.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"] {
        command.env_remove(variable);
    }
    let mut output = command
        .current_dir(folder)
        .stdin(Stdio::null())
        .output()
        .map_err(|error| io::Error::other(format!("cannot run git: {error}")))?;
    if !output.status.success() {
        return Err(io::Error::other(format!("git: {}", String::from_utf8_lossy(&output.stderr).trim())));
    }
    output.stdout.pop_if(|last| *last == b'\n');
    Ok(output.stdout)
}

/// What `git rev-parse` prints for `arguments`, as an absolute path.
pub(super) fn path(folder: &Path, arguments: &[&str]) -> Option<PathBuf> {
    let mut all: Vec<&dyn AsRef<OsStr>> = vec![&"rev-parse", &"--path-format=absolute"];
    all.extend(arguments.iter().map(|argument| argument as &dyn AsRef<OsStr>));
    git(folder, &all).ok().map(|bytes| OsString::from_vec(bytes).into())
}
