//! Finds the paths that fit a simple pattern.

use std::fs;
use std::path::{Path, PathBuf};

/// The paths under `top` that exist and fit `pattern`, in order. A part that ends in `*` takes any name that
/// starts as it does.
pub fn matching(top: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut found = vec![top.to_owned()];
    for part in pattern.split('/').filter(|part| !matches!(*part, "" | ".")) {
        found = match part.strip_suffix('*') {
            None => found.iter().map(|folder| folder.join(part)).collect(),
            Some(start) => {
                let entries = found.iter().flat_map(fs::read_dir).flatten().flatten();
                let fitting = entries
                    .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(start.as_bytes()));
                fitting.map(|entry| entry.path()).collect()
            }
        };
    }
    found.retain(|path| path.exists());
    found.sort();
    found
}
