//! Which paths git would ignore, once the agent's own `.gitignore` files are in place.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Edits;
use crate::git;

pub(super) struct Rules<'a> {
    edits: &'a Edits,
    /// The working copy, or `/` when there is none.
    folder: PathBuf,
    on_disk: bool,
    /// The top of its repository, which can be above it.
    top: PathBuf,
    /// `info/exclude`, then the user's own list.
    outer: Vec<Gitignore>,
    by_folder: HashMap<PathBuf, Gitignore>,
    tracked: HashSet<PathBuf>,
}

fn compile(root: &Path, text: &[u8]) -> Gitignore {
    let mut builder = GitignoreBuilder::new(root);
    // As in git, a line that is no pattern is passed over.
    String::from_utf8_lossy(text)
        .trim_start_matches('\u{feff}')
        .lines()
        .for_each(|line| _ = builder.add_line(None, line));
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

impl<'a> Rules<'a> {
    pub fn new(edits: &'a Edits, working_copy: Option<&Path>) -> Self {
        let folder = working_copy.unwrap_or(Path::new("/")).to_owned();
        let (mut top, mut outer, mut tracked) = (folder.clone(), Vec::new(), HashSet::new());
        let found = working_copy.and_then(|folder| git::path(folder, &["--show-toplevel"]));
        // A repository that ignores the whole workspace says nothing about what is in it.
        if let Some(found) = found.filter(|top| {
            *top == folder || git::output(git::git(&folder).args(["check-ignore", "."])).is_err()
        }) {
            let exclude =
                git::path(&folder, &["--git-path", "info/exclude"]).and_then(|file| std::fs::read(file).ok());
            outer = vec![
                compile(&found, &exclude.unwrap_or_default()),
                GitignoreBuilder::new(&found).build_global().0,
            ];
            tracked = git::tracked(&folder).into_iter().collect();
            top = found;
        }
        Self {
            edits,
            folder,
            on_disk: working_copy.is_some(),
            top,
            outer,
            by_folder: HashMap::new(),
            tracked,
        }
    }

    /// The path itself or the folder above it that a rule ignores. Git ignores no file that it tracks.
    pub fn cause<'p>(&mut self, path: &'p Path) -> Option<&'p Path> {
        let mut steps: Vec<&Path> = path.ancestors().filter(|step| step.file_name().is_some()).collect();
        steps.reverse();
        steps
            .into_iter()
            .find(|step| self.matches(step, *step != path))
            .filter(|_| !self.tracked.contains(path))
    }

    /// The nearest file with a word on it decides.
    fn matches(&mut self, path: &Path, is_folder: bool) -> bool {
        let full = self.folder.join(path);
        let top = self.top.clone();
        let verdict = |rules: &Gitignore| {
            Some(rules.matched(&full, is_folder)).filter(|m| !m.is_none()).map(|m| m.is_ignore())
        };
        let mut folders = full.ancestors().skip(1).take_while(|folder| folder.starts_with(&top));
        folders
            .find_map(|folder| verdict(self.of_folder(folder)))
            .or_else(|| self.outer.iter().find_map(verdict))
            .unwrap_or(false)
    }

    fn of_folder(&mut self, folder: &Path) -> &Gitignore {
        self.by_folder.entry(folder.to_owned()).or_insert_with(|| {
            let file = folder.join(".gitignore");
            let text = match file.strip_prefix(&self.folder).ok().and_then(|inside| self.edits.at(inside)) {
                Some(edit) => self.edits.bytes(edit.content.as_ref()).filter(|_| !edit.is("link")),
                None if self.on_disk && file.is_file() => std::fs::read(&file).ok(),
                None => None,
            };
            compile(folder, &text.unwrap_or_default())
        })
    }
}
