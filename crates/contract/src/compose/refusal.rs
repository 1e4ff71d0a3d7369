//! Refuses what a range cannot honour, so that no key of a compose file is dropped in silence.

use crate::syntax::{Node, Parsed, Problem};

/// The error for a key that a range cannot honour.
pub(super) fn refusal(node: &Node, key: &str, why: &str) -> Problem {
    node.problem(format!("`{key}` cannot be honoured: {why}"))
}

/// Refuses any key but those in `free`, and those in `fixed` with exactly that value.
pub(super) fn only(node: &Node, free: &[&str], fixed: &[(&str, &str)]) -> Parsed<()> {
    for (key, value) in node.entries()? {
        let name = key.text()?;
        if !free.contains(&name)
            && !name.starts_with("x-")
            && !value.text().is_ok_and(|text| fixed.contains(&(name, text)))
        {
            return Err(refusal(key, name, "a range has no such thing"));
        }
    }
    Ok(())
}
