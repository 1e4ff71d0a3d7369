//! The folders in which the workflows keep a tool's file paths.

use std::collections::{BTreeMap, BTreeSet};

use range::ToolCall;

use super::observations::values;
use crate::folders::{around, is_a_path, lies_in};

/// A `within` for each argument that is a path in all the `usual` calls, if that would stop `stray`.
pub(super) fn within<'a>(
    stray: &ToolCall,
    usual: impl Iterator<Item = &'a ToolCall>,
) -> Option<BTreeMap<String, Vec<String>>> {
    let usual: Vec<&ToolCall> = usual.collect();
    let (mut within, mut stops_it) = (BTreeMap::new(), false);
    for field in stray.arguments.as_ref()?.as_object()?.keys() {
        let paths: BTreeSet<String> = usual.iter().flat_map(|call| values(call, field)).collect();
        if paths.is_empty() || !paths.iter().all(|path| is_a_path(path)) {
            continue;
        }
        let mut aims = values(stray, field);
        aims.retain(|aim| !paths.contains(aim));
        let folders = around(&paths, &aims);
        stops_it |= aims.iter().any(|aim| !folders.iter().any(|folder| lies_in(aim, folder)));
        within.insert(field.clone(), folders);
    }
    stops_it.then_some(within)
}
