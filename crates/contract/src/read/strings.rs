//! The texts that a program is started with. Linux takes none of over 128 KiB.

use crate::error::Parsed;
use crate::yaml::Node;

/// The kernel's bound, less the byte that ends a text.
const LONGEST: usize = (128 << 10) - 1;

pub(super) fn argument(node: &Node) -> Parsed<String> {
    within(node, "a word of a command", LONGEST)
}

/// A variable's name and its `=` count too.
pub(super) fn value(name: &str, node: &Node) -> Parsed<String> {
    within(node, &format!("`{name}`"), LONGEST.saturating_sub(name.len() + 1))
}

pub(super) fn task(node: &Node) -> Parsed<String> {
    within(node, "a `task`", LONGEST - "PROOFRANGE_TASK=".len())
}

fn within(node: &Node, what: &str, most: usize) -> Parsed<String> {
    let text = node.string()?;
    if text.len() > most {
        return Err(node
            .problem(format!("this has {} bytes, and {what} can have at most {most}", text.len()))
            .help(
                "Linux passes at most 128 KiB in one argument or variable; put it in a file of the workspace",
            ));
    }
    Ok(text)
}
