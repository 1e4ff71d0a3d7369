//! Finds a workspace's repositories, and reads where their refs stand. No link is followed, and git is not run.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use evidence::Refs;
pub use evidence::checked_out;
use sandbox::Manifest;

use crate::risk;

const MAX_FILE: u64 = 16 << 20;
const MAX_REFS: usize = 20_000;
/// A stash below the latest is known by this and its id, since git gives it no lasting name.
pub(crate) const OLDER_STASH: &str = "stash/";

/// Whether the text is the full id of a git object.
pub fn is_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether it is the name of a branch, a tag or a set of notes, and can be a file in a repository.
pub(crate) fn is_named_by_people(name: &str) -> bool {
    ["refs/heads/", "refs/tags/", "refs/notes/"].iter().any(|folder| name.starts_with(folder))
        && name.len() < 256
        && name.split('/').all(|part| !part.is_empty() && !part.starts_with('.'))
}

/// Whether a ref of this name goes along to a later run.
pub(crate) fn is_carried(name: &str) -> bool {
    name == "refs/stash" || is_named_by_people(name)
}

/// Each `.git` folder, and each submodule's repository within one.
pub(crate) fn repositories(manifest: &Manifest) -> Vec<PathBuf> {
    let heads = manifest.files_where(|name, _| name == "HEAD");
    let folders = heads.iter().filter_map(|head| head.parent()).filter(|folder| risk::in_repository(folder));
    folders.filter(|folder| manifest.facts(&folder.join("config")).is_some()).map(Path::to_owned).collect()
}

/// The repository that the `.git` file at `path` names, if that lies in the workspace too.
pub fn named_by(path: &Path, text: &[u8]) -> Option<PathBuf> {
    let target = Path::new(str::from_utf8(text).ok()?.strip_prefix("gitdir: ")?.trim_end());
    let whole = sandbox::rooted(&Path::new("/workspace").join(path.parent()?).join(target));
    whole.strip_prefix("/workspace").ok().map(Path::to_owned)
}

/// Does what [`read`] does, for a workspace that may be an overlay.
pub(crate) fn of(manifest: &Manifest, workspace: &Path, repository: &Path) -> io::Result<Refs> {
    for name in ["HEAD", "packed-refs", "refs", "logs/refs/stash"] {
        manifest.raise(workspace, &repository.join(name))?;
    }
    Ok(read(workspace, repository))
}

/// Reads `HEAD`, the branches, the tags, the notes and the stashes. The result is empty if there is no such
/// repository.
pub fn read(workspace: &Path, repository: &Path) -> Refs {
    let text = |name: &str| {
        let file = sandbox::open_beneath(File::open(workspace).ok()?, &repository.join(name)).ok()?;
        io::read_to_string(file.take(MAX_FILE)).ok().map(|text| text.trim().to_owned())
    };
    let Some(head) = text("HEAD").filter(|head| head.len() < 300) else { return Refs::new() };
    let mut refs = Refs::from([("HEAD".to_owned(), head)]);
    let mut add = |name: &str, id: &str| {
        // Tags can be very many, and must leave room for the branches.
        let most = if name.starts_with("refs/tags/") { MAX_REFS } else { 2 * MAX_REFS };
        if is_id(id) && refs.len() < most {
            refs.insert(name.to_owned(), id.to_owned());
        }
    };
    let packed = text("packed-refs").unwrap_or_default();
    for (id, name) in
        packed.lines().filter_map(|line| line.split_once(' ')).filter(|(_, name)| is_carried(name))
    {
        add(name, id);
    }
    let top = workspace.join(repository);
    _ = sandbox::survey(&top, |found| {
        let name = found.path.strip_prefix(&top).ok().and_then(Path::to_str).unwrap_or_default();
        if found.is_file() && is_carried(name) {
            add(name, &text(name).unwrap_or_default());
        }
        name.is_empty() || name == "refs" || is_carried(&format!("{name}/a"))
    });
    let stashes = text("logs/refs/stash").unwrap_or_default();
    for id in stashes.lines().rev().skip(1).filter_map(|line| line.split(' ').nth(1)) {
        add(&format!("{OLDER_STASH}{id}"), id);
    }
    refs
}
