//! Which paths git would ignore, once the agent's own `.gitignore` files are in place.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::edits::Edits;
use super::version::Kind;
use crate::git::{self, Scratch};
use crate::refs;

/// The ignore rules of a working copy. It is quickest when paths are asked about in order.
pub(crate) struct IgnoreRules<'a> {
    edits: &'a Edits,
    /// The working copy, or `/` when there is none.
    folder: PathBuf,
    on_disk: bool,
    /// The working copy's own rules, those of the folders above it, `info/exclude`, then the user's own list.
    outer: Vec<Gitignore>,
    /// The folders that lead to the last path, none of them ignored, each with its rules.
    way: Vec<(OsString, Gitignore)>,
    indexes: Indexes,
    /// The paths in those indexes. Git is asked for them only once a rule has matched.
    tracked: OnceCell<HashSet<PathBuf>>,
}

/// Whose tracked files count as not ignored.
#[derive(Clone, Copy, Default)]
struct Indexes {
    users: bool,
    agents: bool,
}

fn compile(root: &Path, text: &[u8]) -> Gitignore {
    let mut builder = GitignoreBuilder::new(root);
    // As in git, a line that is no pattern is passed over.
    for line in String::from_utf8_lossy(text).trim_start_matches('\u{feff}').lines() {
        _ = builder.add_line(None, line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

/// The files in the agent's own index, which may have ignored ones that it added by force.
fn tracked_by_agent(edits: &Edits) -> Option<Vec<PathBuf>> {
    let edit = edits.at(Path::new(".git/index"))?;
    let top = edits.top_repository()?;
    let scratch = Scratch::over(None, git::object_format(refs::checked_out(&top.after)?)).ok()?;
    std::fs::write(scratch.path().join("index"), edits.bytes(&edit.path, edit.after.as_ref()?)?).ok()?;
    Some(git::paths(&git::output(scratch.git().args(["ls-files", "-z"])).ok()?))
}

impl<'a> IgnoreRules<'a> {
    /// The rules of the `.gitignore` files in `folder` alone.
    pub fn without_git(edits: &'a Edits, folder: &Path) -> Self {
        Self::up_to(edits, Some(folder), folder)
    }

    /// All the rules that git would go by in the working copy, or those in the edits if there is none.
    pub fn with_git(edits: &'a Edits, working_copy: Option<&Path>) -> Self {
        let folder = working_copy.unwrap_or(Path::new("/"));
        // A repository that ignores the whole workspace says nothing about what is in it.
        let counts = |top: &PathBuf| {
            top == folder || git::output(git::git(folder).args(["check-ignore", "."])).is_err()
        };
        let top = working_copy.and_then(|folder| git::path(folder, &["--show-toplevel"])).filter(counts);
        let mut rules = Self::up_to(edits, working_copy, top.as_deref().unwrap_or(folder));
        if let Some(top) = top {
            let exclude =
                git::path(folder, &["--git-path", "info/exclude"]).and_then(|file| std::fs::read(file).ok());
            rules.outer.extend(exclude.map(|text| compile(&top, &text)));
            rules.outer.push(GitignoreBuilder::new(&top).build_global().0);
            rules.indexes.users = true;
        }
        rules.indexes.agents = true;
        rules
    }

    /// The rules of the `.gitignore` files from the working copy up to `top`.
    fn up_to(edits: &'a Edits, working_copy: Option<&Path>, top: &Path) -> Self {
        let (folder, on_disk) = (working_copy.unwrap_or(Path::new("/")).to_owned(), working_copy.is_some());
        let mut rules = Self {
            edits,
            folder,
            on_disk,
            outer: Vec::new(),
            way: Vec::new(),
            indexes: Indexes::default(),
            tracked: OnceCell::new(),
        };
        let above = rules.folder.ancestors().take_while(|folder| folder.starts_with(top));
        rules.outer = above.map(|folder| rules.of_folder(folder)).collect();
        rules
    }

    /// The path itself or the folder above it that a rule ignores. Git ignores no file that it tracks.
    pub fn cause<'p>(&mut self, path: &'p Path) -> Option<&'p Path> {
        self.matching_part(path).filter(|_| !self.tracked().contains(path))
    }

    /// Whether a rule ignores this folder, and git tracks nothing in it.
    pub fn ignores_all_in(&mut self, folder: &Path) -> bool {
        let inside = folder.join("any");
        self.matching_part(&inside).is_some_and(|part| part != inside)
            && !self.tracked().iter().any(|path| path.starts_with(folder))
    }

    fn tracked(&self) -> &HashSet<PathBuf> {
        self.tracked.get_or_init(|| {
            let mut tracked = HashSet::new();
            if self.indexes.users {
                tracked.extend(git::listed(&self.folder, &[]));
            }
            if self.indexes.agents {
                tracked.extend(tracked_by_agent(self.edits).into_iter().flatten());
            }
            tracked
        })
    }

    /// The path itself or the folder above it that a rule matches, whether or not git tracks the path.
    pub fn matching_part<'p>(&mut self, path: &'p Path) -> Option<&'p Path> {
        let mut steps: Vec<&Path> = path.ancestors().take_while(|step| step.file_name().is_some()).collect();
        steps.reverse();
        // Paths come in order, so most of the way is that of the one before.
        let shared = self
            .way
            .iter()
            .zip(path.parent().unwrap_or(path))
            .take_while(|((own, _), name)| own == name)
            .count();
        self.way.truncate(shared);
        for step in steps.into_iter().skip(shared) {
            let is_folder = step.as_os_str().len() < path.as_os_str().len();
            if self.matches(&self.folder.join(step), is_folder) {
                return Some(step);
            }
            let name = step.file_name().filter(|_| is_folder);
            let inner = name.map(|name| (name.to_owned(), self.of_folder(&self.folder.join(step))));
            self.way.extend(inner);
        }
        None
    }

    /// Whether a rule ignores the path. The nearest file that has a matching rule decides.
    fn matches(&self, full: &Path, is_folder: bool) -> bool {
        let all = self.way.iter().rev().map(|(_, rules)| rules).chain(&self.outer);
        let mut verdicts = all.filter(|rules| !rules.is_empty()).map(|rules| rules.matched(full, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }

    fn of_folder(&self, folder: &Path) -> Gitignore {
        let file = folder.join(".gitignore");
        let text = match file.strip_prefix(&self.folder).ok().and_then(|inside| self.edits.at(inside)) {
            Some(edit) => {
                let after = edit.after.as_ref().filter(|after| after.kind == Kind::File);
                after.and_then(|after| self.edits.bytes(&edit.path, after))
            }
            None if self.on_disk && file.is_file() && !file.is_symlink() => std::fs::read(&file).ok(),
            None => None,
        };
        text.map_or_else(Gitignore::empty, |text| compile(folder, &text))
    }
}
