//! Moves the user's checked-out branch, and moves it back.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::git::{self, in_repository};

/// A checked-out branch that `apply --commits` moved.
#[derive(Serialize, Deserialize)]
pub(crate) struct BranchMove {
    #[serde(with = "sandbox::raw_path")]
    pub repository: PathBuf,
    /// `None` for a branch that had no commit.
    pub from: Option<String>,
    pub to: String,
    /// The commit that the agent had ended on.
    pub merged: String,
}

impl BranchMove {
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

pub(super) fn head(own: &Path) -> Option<String> {
    git::line(in_repository(own).args(["rev-parse", "--verify", "--quiet", "HEAD"])).ok()
}

/// Moves the branch and the index. What the user has staged in other files stays staged.
pub(super) fn move_head(own: &Path, from: Option<&str>, to: Option<&str>) -> io::Result<()> {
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
