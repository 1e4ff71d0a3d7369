//! Follows links as the kernel would if some folder were the root.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

const MAX_LINKS: usize = 40;

/// `path` with no link left in it, or `None` if its links go round in a circle. `target_of` gives what a path
/// leads to, if it is a link. Nothing leads above `/`.
pub(crate) fn resolve(path: &Path, target_of: impl Fn(&Path) -> Option<PathBuf>) -> Option<PathBuf> {
    let parts = |path: &Path| path.iter().rev().map(OsStr::to_owned).collect::<Vec<_>>();
    let (mut found, mut left, mut links) = (PathBuf::from("/"), parts(path), 0);
    while let Some(part) = left.pop() {
        match part.to_str() {
            Some("/") => found = "/".into(),
            Some("..") => _ = found.pop(),
            Some(".") => {}
            _ => match target_of(&found.join(&part)) {
                Some(_) if links == MAX_LINKS => return None,
                Some(target) => {
                    left.extend(parts(&target));
                    links += 1;
                }
                None => found.push(part),
            },
        }
    }
    Some(found)
}

/// Where on this machine `path` is, for one to whom `root` is the root. Nothing may change a link meanwhile.
pub fn resolve_under(root: &Path, path: &Path) -> Option<PathBuf> {
    let real = |path: &Path| root.iter().chain(path.iter().skip(1)).collect::<PathBuf>();
    resolve(path, |step| fs::read_link(real(step)).ok()).map(|found| real(&found))
}
