//! Tells a change that is taken back from one that is edited further.

use std::collections::HashSet;

/// Whether `result` has none of the lines that `own` adds to `first`, and all of those that it removes.
pub(crate) fn takes_back(first: &[u8], own: &[u8], result: &[u8]) -> bool {
    let [first, own, result] = [first, own, result].map(lines);
    own != first
        && own.difference(&first).all(|added| !result.contains(added))
        && first.difference(&own).all(|removed| result.contains(removed))
}

pub(crate) fn lines(text: &[u8]) -> HashSet<&[u8]> {
    text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty()).collect()
}

/// The same for a path that may be absent in each. To lose several added lines and keep none counts too.
pub(crate) fn undoes(first: Option<&[u8]>, own: Option<&[u8]>, result: Option<&[u8]>) -> bool {
    match (first, own, result) {
        (Some(first), Some(own), Some(result)) => {
            let added = &lines(own) - &lines(first);
            takes_back(first, own, result) || (added.len() > 1 && added.is_disjoint(&lines(result)))
        }
        (first, own, result) => {
            first != own && first.is_some() == result.is_some() && own.is_some() != result.is_some()
        }
    }
}
