//! The operator's own variables.

/// The value of the first of these that is set, and not empty.
pub fn first_set(names: &[impl AsRef<str>]) -> Option<String> {
    names.iter().find_map(|name| std::env::var(name.as_ref()).ok().filter(|value| !value.is_empty()))
}
