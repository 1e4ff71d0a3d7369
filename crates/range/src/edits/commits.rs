//! Brings the agent's commits into the operator's repository, as a branch.
//!
//! Of the agent's `.git`, only objects and the ids of branch heads are used. They go into a new
//! repository with no settings and no hooks, and git checks each object as it fetches from there.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io;
use std::path::Path;

use super::git::{self, git};
use super::{Edit, Edits};

fn is_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Edits {
    /// Gives the branches that now hold them.
    pub fn bring_commits(&self, folder: &Path) -> io::Result<Vec<String>> {
        let heads = self.moved_heads();
        let Some(objects) = git::path(folder, &["--git-path", "objects"])
            .filter(|_| !heads.is_empty() && folder.join(".git").is_dir())
        else {
            return Ok(Vec::new());
        };
        let scratch = tempfile::Builder::new().prefix("proofrange-commits-").tempdir()?;
        let format =
            String::from_utf8_lossy(&git(folder, &[&"rev-parse", &"--show-object-format"])?).into_owned();
        git(scratch.path(), &[&"init", &"--bare", &"--template=", &"--object-format", &format])?;
        fs::write(scratch.path().join("objects/info/alternates"), objects.as_os_str().as_encoded_bytes())?;
        for (edit, inside) in self.all.iter().filter_map(|edit| Some((edit, object_path(edit)?))) {
            let bytes = self.bytes(edit.content.as_ref()).ok_or_else(|| {
                io::Error::other(format!("the bundle did not keep {}", edit.path.display()))
            })?;
            let file = scratch.path().join(inside);
            file.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(file, bytes)?;
        }
        let stem = format!("proofrange/{}", self.run_id.replace('.', "-"));
        let mut branches = Vec::new();
        for (name, id) in &heads {
            let branch = if heads.len() == 1 { stem.clone() } else { format!("{stem}/{name}") };
            fs::write(scratch.path().join("refs/heads/agent"), id)?;
            let refspec = format!("refs/heads/agent:refs/heads/{branch}");
            git(
                folder,
                &[
                    &"-c",
                    &"fetch.fsckObjects=true",
                    &"-c",
                    &"protocol.file.allow=always",
                    &"fetch",
                    &"--quiet",
                    &"--no-tags",
                    &"--no-write-fetch-head",
                    &"--no-recurse-submodules",
                    &"--no-auto-gc",
                    &"--update-shallow",
                    &scratch.path(),
                    &refspec,
                ],
            )?;
            branches.push(branch);
        }
        Ok(branches)
    }

    /// Each branch that the agent made or moved, with its commit. One commit is given once.
    fn moved_heads(&self) -> BTreeMap<String, String> {
        let text = |content| String::from_utf8_lossy(&self.bytes(content).unwrap_or_default()).into_owned();
        let mut heads = BTreeMap::new();
        if let Some(packed) = self.at(Path::new(".git/packed-refs")) {
            let before = text(packed.original.as_ref());
            let after = text(packed.content.as_ref());
            let new = after.lines().filter(|line| !before.lines().any(|old| old == *line));
            // Packing moves a branch's file into this one, and the branch stays where it was.
            let was_loose = |id: &str, name: &str| {
                self.at(&Path::new(".git/refs/heads").join(name))
                    .is_some_and(|e| text(e.original.as_ref()).trim() == id)
            };
            let moved = new
                .filter_map(|line| line.split_once(" refs/heads/"))
                .filter(|(id, name)| !was_loose(id, name));
            heads.extend(moved.map(|(id, name)| (name.to_owned(), id.to_owned())));
        }
        for edit in self.all.iter().filter(|edit| edit.is("file")) {
            let name = if edit.path == Path::new(".git/HEAD") {
                Ok(Path::new("detached"))
            } else {
                edit.path.strip_prefix(".git/refs/heads")
            };
            heads.extend(
                name.ok()
                    .and_then(Path::to_str)
                    .map(|name| (name.to_owned(), text(edit.content.as_ref()).trim().to_owned())),
            );
        }
        let mut seen = HashSet::new();
        heads.retain(|_, id| is_id(id) && seen.insert(id.clone()));
        heads
    }
}

/// Where in a bare repository a loose object or a pack goes. Nothing else under `objects` is taken.
fn object_path(edit: &Edit) -> Option<&Path> {
    let inside = edit.path.strip_prefix(".git").ok().filter(|_| edit.is("file"))?;
    let is_object = match inside.to_str()?.split('/').collect::<Vec<_>>().as_slice() {
        ["objects", "pack", name] => name.ends_with(".pack") || name.ends_with(".idx"),
        ["objects", fan, name] => is_id(&format!("{fan}{name}")),
        _ => false,
    };
    is_object.then_some(inside)
}
