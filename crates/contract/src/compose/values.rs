//! The forms in which a compose file writes lists, maps and sizes.

use crate::syntax::{self, Node, Parsed, units};

/// A list as it is, or a line split as a shell would split it, with no shell to run it.
pub(super) fn words(node: &Node) -> Parsed<Vec<String>> {
    match &node.value {
        syntax::Value::Text(line) => shlex::split(line).ok_or_else(|| node.problem("a quote is not closed")),
        _ => node.one_or_many().iter().map(Node::string).collect(),
    }
}

/// A map, or a list of `name=value`. A name with no value is left out.
pub(super) fn pairs(node: &Node, separators: &[char]) -> Parsed<Vec<(String, String)>> {
    if node.is_map() {
        let given = node.entries()?.iter().filter(|(_, value)| !value.is_null());
        return given.map(|(key, value)| Ok((key.string()?, value.string()?))).collect();
    }
    let lines = node.one_or_many().iter().map(Node::text).collect::<Parsed<Vec<_>>>()?;
    Ok(lines
        .iter()
        .filter_map(|line| line.split_once(separators))
        .map(|(a, b)| (a.to_owned(), b.to_owned()))
        .collect())
}

/// A list of names, or a map of them with their settings.
pub(super) fn named(node: &Node) -> Parsed<Vec<(&Node, Option<&Node>)>> {
    Ok(match node.is_map() {
        true => node.entries()?.iter().map(|(key, value)| (key, Some(value))).collect(),
        false => node.one_or_many().iter().map(|name| (name, None)).collect(),
    })
}

/// Reads a size. To Compose, `gb` is a power of 1024 too.
pub(super) fn size(node: &Node) -> Parsed<u64> {
    node.parsed(size_of)
}

pub(super) fn size_of(text: &str) -> Parsed<u64> {
    units::size(text.trim().trim_end_matches(['b', 'B']))
}
