//! The changes at the paths that a contract's `record` names, as patches.

use std::io;
use std::path::{Path, PathBuf};

use evidence::{Bundle, Change, Content, Event};

use super::patch::{self, Side};
use crate::print::Paint;

/// One changed file beside the workspace.
pub struct Recorded {
    pub path: String,
    pub change: Change,
    pub patch: String,
}

/// Those at or under one of `paths`, or with no paths all.
pub fn changes(bundle: &Bundle, paths: &[PathBuf], paint: Paint) -> io::Result<Vec<Recorded>> {
    let side = |(mode, content): (String, Content)| Side {
        mode,
        bytes: bundle.read(&content).ok().filter(|_| !content.truncated),
        is_large: content.truncated,
    };
    let mut all = Vec::new();
    for event in bundle.events()?.map_while(Result::ok) {
        let Event::FileRecorded { path, change, mode_before, mode, original, content } = event else {
            continue;
        };
        if paths.is_empty() || paths.iter().any(|wanted| Path::new(&path).starts_with(wanted)) {
            let (before, after) = (mode_before.zip(original).map(side), mode.zip(content).map(side));
            all.push(Recorded { patch: patch::between(&path, before, after, paint), path, change });
        }
    }
    Ok(all)
}
