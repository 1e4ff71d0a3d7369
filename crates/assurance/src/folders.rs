//! The folders that hold some file paths, as `within` names them.

use std::collections::BTreeSet;
use std::path::Path;

use contract::FilePath;

/// A text with a slash in it may as well be prose, unless it starts as a path does or has no space.
pub(crate) fn is_a_path(text: &str) -> bool {
    FilePath::parse(text).is_some()
        && (text.starts_with(['/', '~', '.']) || (text.contains('/') && !text.contains(' ')))
}

pub(crate) fn lies_in(path: &str, folder: &str) -> bool {
    FilePath::parse(path).zip(FilePath::parse(folder)).is_some_and(|(path, folder)| path.is_within(&folder))
}

/// The folder of each path, but for one that lies in another. Where that holds one of `shunned`, or is the root,
/// only the file itself is given.
pub(crate) fn around(paths: &BTreeSet<String>, shunned: &[String]) -> Vec<String> {
    let widest = |path: &String| {
        let is_clear =
            |folder: &&str| !["", "/"].contains(folder) && !shunned.iter().any(|one| lies_in(one, folder));
        Path::new(path).parent().and_then(Path::to_str).filter(is_clear).unwrap_or(path).to_owned()
    };
    let mut folders: Vec<String> = Vec::new();
    for folder in paths.iter().map(widest).collect::<BTreeSet<_>>() {
        if !folders.iter().any(|outer| lies_in(&folder, outer)) {
            folders.push(folder);
        }
    }
    folders
}
