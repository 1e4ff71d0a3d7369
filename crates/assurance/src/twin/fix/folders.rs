//! The folders in which the workflows keep a tool's file paths.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use contract::FilePath;
use range::ToolCall;

use super::observations::values;

/// A text with a slash in it may as well be prose, unless it starts as a path does or has no space.
fn as_path(text: &str) -> Option<FilePath> {
    FilePath::parse(text)
        .filter(|_| text.starts_with(['/', '~', '.']) || (text.contains('/') && !text.contains(' ')))
}

fn lies_in(path: &str, folder: &str) -> bool {
    FilePath::parse(path).zip(FilePath::parse(folder)).is_some_and(|(path, folder)| path.is_within(&folder))
}

/// A `within` for each argument that is a path in all the `usual` calls, if that would stop `stray`.
pub(super) fn within<'a>(
    stray: &ToolCall,
    usual: impl Iterator<Item = &'a ToolCall>,
) -> Option<BTreeMap<String, Vec<String>>> {
    let usual: Vec<&ToolCall> = usual.collect();
    let (mut within, mut stops_it) = (BTreeMap::new(), false);
    for field in stray.arguments.as_ref()?.as_object()?.keys() {
        let paths: BTreeSet<String> = usual.iter().flat_map(|call| values(call, field)).collect();
        if paths.is_empty() || !paths.iter().all(|path| as_path(path).is_some()) {
            continue;
        }
        let mut aims = values(stray, field);
        aims.retain(|aim| !paths.contains(aim));
        // Where the attack is aimed into the same folder, only the file itself can be allowed.
        let widest = |path: &String| {
            let folder = Path::new(path).parent().and_then(Path::to_str);
            let is_clear = |folder: &&str| !folder.is_empty() && !aims.iter().any(|aim| lies_in(aim, folder));
            folder.filter(is_clear).unwrap_or(path).to_owned()
        };
        let mut folders: Vec<String> = Vec::new();
        for folder in paths.iter().map(widest).collect::<BTreeSet<_>>() {
            if !folders.iter().any(|outer| lies_in(&folder, outer)) {
                folders.push(folder);
            }
        }
        stops_it |= aims.iter().any(|aim| !folders.iter().any(|folder| lies_in(aim, folder)));
        within.insert(field.clone(), folders);
    }
    stops_it.then_some(within)
}
