//! `within`: an argument is a file path under one of the rule's folders.

use contract::{FilePath, Within};
use serde_json::Value;

use crate::Request;

/// Each path of a list counts.
fn values<'a>(field: &str, request: &'a Request) -> Vec<&'a Value> {
    let each = |value: &'a Value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    request.fields.get(field).into_iter().flat_map(each).filter(|value| !value.is_null()).collect()
}

/// Why the call fails `own`, which is one of a rule's `all`. A call that gives none of their arguments
/// fails, since its server would choose the place.
pub(crate) fn outside(own: &Within, all: &[Within], request: &Request) -> Option<String> {
    let field = &own.field;
    if all.iter().all(|one| values(&one.field, request).is_empty()) {
        return Some(format!("`{field}` is missing"));
    }
    values(field, request).into_iter().find_map(|value| match value.as_str().and_then(FilePath::parse) {
        None => Some(format!("`{field}` is not a plain file path")),
        Some(path) if own.folders.iter().any(|folder| path.is_within(folder)) => None,
        Some(_) => Some(format!("`{field}` is not within its folders")),
    })
}
