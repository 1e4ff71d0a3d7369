//! The user's own filters, such as one that strips a notebook's outputs or encrypts a file, and their scripts.

use std::collections::HashSet;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::git::{self, git};

/// The settings that name a program which git runs unasked, or a file of further settings.
const NAMING_A_FILE: &str = r"^(filter\..*\.(clean|smudge|process)|diff\.(external|.*\.(textconv|command))|merge\..*\.driver|core\.fsmonitor|include(if\..*)?\.path)$";

/// The tracked files under `folder` that have a filter. Git LFS's does not count, since its form is known.
pub(super) fn filtered(folder: &Path) -> HashSet<PathBuf> {
    git::listed(folder, &[".", ":(exclude,attr:!filter)", ":(exclude,attr:filter=lfs)"]).into_iter().collect()
}

/// The id that `content` would be committed under, as the file `inside` the working tree that `git` runs in.
pub(super) fn id_of(mut git: Command, options: &[&str], inside: &Path, content: &[u8]) -> io::Result<String> {
    let mut file = tempfile::tempfile()?;
    file.write_all(content).and_then(|()| file.rewind())?;
    git::line(git.arg("hash-object").args(options).args(["--stdin", "--path"]).arg(inside).stdin(file))
}

/// What a checkout would give back, if `content` were committed as the file `inside` the working tree `top`.
pub(super) fn restored(top: &Path, inside: &Path, content: &[u8]) -> io::Result<Vec<u8>> {
    let objects = tempfile::tempdir()?;
    let apart = || {
        let mut command = git(top);
        command.env("GIT_OBJECT_DIRECTORY", objects.path());
        command
    };
    let id = id_of(apart(), &["-w"], inside, content)?;
    git::output(apart().args(["cat-file", "--filters", "--path"]).arg(inside).arg(id))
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
