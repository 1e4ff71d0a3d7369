//! Knows which file an editor's or a person's copy was made from.

/// What editors add to the name of a file whose state they keep, after a dot before it.
const STATE_ENDINGS: &[&str] = &[".kate-swp", ".swn", ".swo", ".swp", ".un~"];
const COPY_ENDINGS: &[&str] =
    &[" - Copy", " copy", " (copy)", "-copy", ".backup", ".bak", ".old", ".orig", ".save", ".tmp", "#", "~"];

/// A name that is no copy's stays as it is.
pub(super) fn original(name: &str) -> &str {
    let mut name = name.trim_start_matches('#').trim_start_matches("Copy of ");
    if let Some(rest) = STATE_ENDINGS.iter().find_map(|end| name.strip_suffix(end)) {
        name = rest.strip_prefix('.').filter(|own| own.starts_with('.')).unwrap_or(rest);
    }
    while let Some(rest) =
        without_number(name).or_else(|| COPY_ENDINGS.iter().find_map(|end| name.strip_suffix(end)))
    {
        name = rest;
    }
    name
}

/// Copies are counted as `a 2`, `a (2)`, `a.2` or `a.~2~`.
fn without_number(name: &str) -> Option<&str> {
    let counted = name.trim_end_matches([')', '~']);
    let rest = counted.trim_end_matches(|c: char| c.is_ascii_digit());
    let mut marks = [" (", "(", ".~", " ", "."].iter().filter(|_| rest.len() < counted.len());
    marks.find_map(|mark| rest.strip_suffix(mark))
}
