//! A map whose keys have been checked against the list for its section.

use super::error::Parsed;
use super::node::Node;

/// One section of a file. Each of its keys is known.
pub(crate) struct Fields<'a> {
    pub node: &'a Node,
    what: &'static str,
}

impl Node {
    /// A map whose keys must all be among `keys`. Errors call it `what`.
    pub fn fields(&self, what: &'static str, keys: &[&str]) -> Parsed<Fields<'_>> {
        let entries = self.entries()?;
        for (key, _) in entries {
            let name = key.text()?;
            if !keys.contains(&name) {
                return Err(key.problem(format!("unknown key `{name}` in {what}")).choices(name, keys));
            }
        }
        Ok(Fields { node: self, what })
    }
}

impl<'a> Fields<'a> {
    pub fn get(&self, name: &str) -> Option<&'a Node> {
        self.node.field(name)
    }

    pub fn required(&self, name: &str, example: &str) -> Parsed<&'a Node> {
        self.get(name).ok_or_else(|| {
            self.node
                .problem(format!("{} needs `{name}`", self.what))
                .help(format!("add `{name}: {example}`"))
        })
    }

    pub fn optional<T>(&self, name: &str, read: impl FnOnce(&'a Node) -> Parsed<T>) -> Parsed<Option<T>> {
        self.get(name).map(read).transpose()
    }

    pub fn list<T>(&self, name: &str, read: impl FnMut(&'a Node) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.node.items(name).iter().map(read).collect()
    }

    pub fn map(&self, name: &str) -> Parsed<&'a [(Node, Node)]> {
        Ok(self.optional(name, Node::entries)?.unwrap_or_default())
    }
}
