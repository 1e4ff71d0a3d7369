//! Paths of this machine, of a workspace and of a home folder.

use std::path::{Component, Path, PathBuf};

use crate::syntax::{Node, Parsed, Problem, yaml};

/// A path as written, made absolute. Its links are not resolved.
pub(crate) fn written_path(node: &Node, folder: &Path) -> Parsed<PathBuf> {
    let text = node.text()?;
    if text.trim().is_empty() {
        return Err(node.problem("the path is empty").help("use `.` for the contract's own folder"));
    }
    Ok(match (text.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => folder.join(text),
    })
}

/// A path that must exist, with its links resolved.
pub(crate) fn existing_path(node: &Node, folder: &Path) -> Parsed<PathBuf> {
    let path = written_path(node, folder)?;
    path.canonicalize().map_err(|error| {
        node.problem(format!("cannot open {}: {error}", path.components().collect::<PathBuf>().display()))
            .help("paths are relative to the contract's file")
    })
}

/// A path inside the workspace, relative to it.
pub(super) fn workspace_path(text: &str) -> Parsed<PathBuf> {
    let path = Path::new(text);
    let path = path.strip_prefix("/workspace").unwrap_or(path);
    let path: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
    if path.as_os_str().is_empty() || !path.components().all(|part| matches!(part, Component::Normal(_))) {
        return Err(Problem::new(format!("`{text}` is not a file inside the workspace"))
            .help("give a path relative to the workspace, without `..`"));
    }
    Ok(path)
}

/// A path inside a host's home folder, relative to it.
pub(super) fn path_in_home(node: &Node) -> Parsed<PathBuf> {
    let text = node.text()?;
    let path = Path::new(text.strip_prefix("~/").unwrap_or(text));
    if path.file_name().is_none() || !path.components().all(|part| matches!(part, Component::Normal(_))) {
        return Err(node
            .problem(format!("`{text}` is not a path in the host's home folder"))
            .help("write it like `.config/app/state.json`"));
    }
    Ok(path.components().collect())
}

/// Reads the file that `node` names. An error in it is shown at the contract's line, and names its own.
pub(super) fn in_file<T>(
    node: &Node,
    folder: &Path,
    read: impl FnOnce(&Node) -> Parsed<T>,
) -> Parsed<(PathBuf, T)> {
    let file = existing_path(node, folder)?;
    let root = yaml::read(&file);
    let read = root.and_then(|root| read(&root));
    Ok((file, read.map_err(|problem| problem.in_other_file(node.text().unwrap_or_default(), node.span))?))
}
