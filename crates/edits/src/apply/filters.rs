//! The user's own filters, such as one that strips a notebook's outputs or encrypts a file, and their scripts.

use std::collections::HashSet;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use crate::git::{self, git};

/// The settings that name a program which git runs unasked, or a file of further settings.
const NAMING_A_FILE: &str = r"^(filter\..*\.(clean|smudge|process)|diff\.(external|.*\.(textconv|command))|merge\..*\.driver|core\.fsmonitor|include(if\..*)?\.path)$";

/// The tracked files under `folder` that have a filter. Git LFS's does not count, since its form is known.
pub(super) fn filtered(folder: &Path) -> HashSet<PathBuf> {
    git::listed(folder, &[".", ":(exclude,attr:!filter)", ":(exclude,attr:filter=lfs)"]).into_iter().collect()
}

/// What a checkout would give back, if `content` were committed as the file `inside` the working tree `top`.
pub(super) fn restored(top: &Path, inside: &Path, content: &[u8]) -> io::Result<Vec<u8>> {
    let (objects, mut file) = (tempfile::tempdir()?, tempfile::tempfile()?);
    file.write_all(content).and_then(|()| file.rewind())?;
    let apart = |arguments: &[&str]| {
        let mut command = git(top);
        command.env("GIT_OBJECT_DIRECTORY", objects.path()).args(arguments).arg("--path").arg(inside);
        command
    };
    let id = git::line(apart(&["hash-object", "-w", "--stdin"]).stdin(file))?;
    git::output(apart(&["cat-file", "--filters"]).arg(id))
}

/// The files under `folder` that git's settings name as a program or as more settings.
pub(super) fn named_by_settings(folder: &Path) -> HashSet<PathBuf> {
    let found = git::line(git(folder).args(["config", "--get-regexp", NAMING_A_FILE])).unwrap_or_default();
    let words = found.split(|sign: char| sign.is_whitespace() || "'\";&|()=".contains(sign));
    // A word counts from the top, or from git's own folder, or follows something that stands for the top.
    let readings = |word: &str| {
        [folder.join(word), folder.join(".git").join(word), folder.join(word.trim_start_matches('/'))]
    };
    let files = words.flat_map(readings).filter(|file| file.is_file()).map(|file| sandbox::rooted(&file));
    files.filter_map(|file| Some(file.strip_prefix(folder).ok()?.to_owned())).collect()
}
