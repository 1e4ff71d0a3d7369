//! Picks the edits that a person wants to see or apply, and says why each other one is set aside.

use std::path::{Path, PathBuf};

use super::edits::Edits;
use super::ignored::IgnoreRules;
use super::version::Edit;
use crate::risk;

/// Why an edit is not among those that a person wants to see or keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aside {
    /// Git ignores it.
    Ignored,
    /// It is one of git's own files. Commits come over as a branch.
    Repository,
}

impl Edits {
    /// The edits under `paths`, or all of them if there are no paths, each with the reason to set it
    /// aside. One that is named outright, here or by a server, is not ignored. The ignore rules of `folder` count too.
    pub fn select(&self, folder: Option<&Path>, paths: &[PathBuf]) -> Vec<(&Edit, Option<Aside>)> {
        if self.all.is_empty() {
            return Vec::new();
        }
        let mut rules = IgnoreRules::with_git(self, folder);
        let mut selected = Vec::new();
        for edit in &self.all {
            let naming: Vec<&PathBuf> = paths.iter().filter(|path| edit.path.starts_with(path)).collect();
            if naming.is_empty() && !paths.is_empty() {
                continue;
            }
            let aside = if risk::in_repository(&edit.path) {
                (!risk::is_git_setting(&edit.path)).then_some(Aside::Repository)
            } else {
                let cause = rules.cause(&edit.path);
                let is_ignored =
                    cause.is_some_and(|cause| !naming.iter().any(|path| path.starts_with(cause)));
                (is_ignored && !self.is_a_servers(&edit.path)).then_some(Aside::Ignored)
            };
            selected.push((edit, aside));
        }
        selected
    }

    /// Selects every edit, under the ignore rules of the folder that the workspace came from.
    pub fn select_all(&self) -> Vec<(&Edit, Option<Aside>)> {
        self.select(self.origin(), &[])
    }
}
