//! The agent's edits, read from a sealed bundle: which of them matter, and how they come home.
//!
//! Every path and every byte here is the agent's own choice.

mod apply;
mod commits;
mod ignored;
mod restore;
mod risk;

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

pub use apply::{Conflict, Plan};
pub use commits::STASH_SUFFIX;
use evidence::{Bundle, Change, Content, Event, Refs};

pub struct Edits {
    bundle: Bundle,
    run_id: String,
    /// The folder that the agent's workspace was copied from.
    pub origin: Option<PathBuf>,
    pub all: Vec<Edit>,
    withheld: HashSet<PathBuf>,
    /// At the start of the run, and at its end.
    refs: (Refs, Refs),
}

pub struct Edit {
    pub path: PathBuf,
    pub change: Change,
    /// `file`, `executable`, `link` or `special`, after the run and before it.
    pub kind: Option<String>,
    pub kind_before: Option<String>,
    /// The SHA-256 of what it held before.
    before: Option<String>,
    /// The same for what earlier runs left there, which the operator may have applied.
    inherited: Vec<String>,
    pub original: Option<Content>,
    pub content: Option<Content>,
}

/// Why an edit is not among those that a person wants to see or keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aside {
    Ignored,
    /// Git's own files. Commits come over as a branch.
    Repository,
}

impl Edit {
    fn is(&self, kind: &str) -> bool {
        self.kind.as_deref() == Some(kind)
    }

    /// Whether it is one of `paths`, or lies under one. No paths select everything.
    pub fn is_among(&self, paths: &[PathBuf]) -> bool {
        paths.is_empty() || paths.iter().any(|path| self.path.starts_with(path))
    }
}

impl Edits {
    /// The caller has verified the bundle.
    pub fn read(bundle: Bundle) -> io::Result<Self> {
        let records = bundle.records()?;
        let mut edits = Self {
            bundle,
            run_id: String::new(),
            origin: None,
            all: Vec::new(),
            withheld: HashSet::new(),
            refs: Default::default(),
        };
        for record in records {
            match record?.event {
                Event::RunStart { run_id, workspace, .. } => {
                    (edits.run_id, edits.origin) = (run_id, workspace.map(PathBuf::from))
                }
                Event::FileWithheld { host, path, .. } if host == contract::AGENT => {
                    _ = edits.withheld.insert(path.into())
                }
                Event::FileRefs { before, after } => edits.refs = (before, after),
                Event::FileChange {
                    path,
                    path_hex,
                    change,
                    file_type,
                    before,
                    type_before,
                    inherited,
                    original,
                    content,
                    ..
                } => {
                    let raw = path_hex.map(hex::decode).transpose().map_err(io::Error::other)?;
                    let path = raw.map_or_else(|| path.into(), |raw| PathBuf::from(OsString::from_vec(raw)));
                    if path.file_name().is_none()
                        || !path.components().all(|part| matches!(part, Component::Normal(_)))
                    {
                        return Err(io::Error::other(format!(
                            "the path {} leaves the workspace",
                            path.display()
                        )));
                    }
                    edits.all.push(Edit {
                        path,
                        change,
                        kind: file_type,
                        kind_before: type_before,
                        before,
                        inherited,
                        original,
                        content,
                    });
                }
                _ => {}
            }
        }
        edits.all.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(edits)
    }

    /// All of a file's content, or `None` if the bundle does not have it.
    pub fn bytes(&self, content: Option<&Content>) -> Option<Vec<u8>> {
        self.bundle.read(content.filter(|content| content.is_whole())?).ok()
    }

    /// The SHA-256 of what this run, and those before it, left at `path`.
    pub(crate) fn left_at(&self, path: &Path) -> Vec<String> {
        let own = |edit: &Edit| edit.content.as_ref()?.sha256.clone();
        self.at(path).into_iter().flat_map(|edit| edit.inherited.iter().cloned().chain(own(edit))).collect()
    }

    pub(crate) fn is_withheld(&self, path: &Path) -> bool {
        path.ancestors().any(|path| self.withheld.contains(path))
    }

    fn at(&self, path: &Path) -> Option<&Edit> {
        self.all.binary_search_by(|edit| edit.path.as_path().cmp(path)).ok().and_then(|at| self.all.get(at))
    }

    /// The edits under `paths`, each with the reason to set it aside. One that is named outright is not
    /// ignored. `folder` is the working copy, whose own ignore rules count too.
    pub fn select(&self, folder: Option<&Path>, paths: &[PathBuf]) -> Vec<(&Edit, Option<Aside>)> {
        let mut rules = ignored::Rules::new(self, folder);
        let mut aside = |edit: &Edit| match risk::in_repository(&edit.path) {
            true => (!risk::is_git_setting(&edit.path)).then_some(Aside::Repository),
            false => {
                let cause = rules.cause(&edit.path)?;
                (!paths.iter().any(|path| edit.path.starts_with(path) && path.starts_with(cause)))
                    .then_some(Aside::Ignored)
            }
        };
        self.all.iter().filter(|edit| edit.is_among(paths)).map(|edit| (edit, aside(edit))).collect()
    }
}
