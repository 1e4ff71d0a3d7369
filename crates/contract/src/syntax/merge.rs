//! Lays one tree over another, as a contract lies over a compose file or an entry of the catalogue.

use super::node::{Node, Value};

/// Lays a contract over a wider one. Its values replace those under them, but maps are joined, and so are
/// the two `allow` lists.
pub(crate) fn merge_contracts(under: Node, over: Node) -> Node {
    merge(under, over, true)
}

/// Lays the keys of one host over those of another.
pub(crate) fn merge_hosts(under: Node, over: Node) -> Node {
    merge(under, over, false)
}

fn merge(under: Node, mut over: Node, is_root: bool) -> Node {
    let Value::Map(lower) = under.value else { return over };
    if over.is_null() {
        over.value = Value::Map(Vec::new());
    }
    let has_an_image = over.field("image").or(over.field("build")).is_some();
    let has_a_command = over.field("command").is_some();
    if let Value::Map(upper) = &mut over.value {
        for (key, low) in lower {
            let name = key.text().unwrap_or_default();
            match upper.iter_mut().find(|(own, _)| own.is(name)) {
                Some((_, high)) if is_root && name == "allow" => {
                    high.value = Value::List([high.one_or_many(), low.one_or_many()].concat());
                }
                Some((_, high)) => *high = merge(low, high.clone(), false),
                // An image of its own replaces the lower one however that is given, and its entry point too.
                None if has_an_image && ["image", "build"].contains(&name) => {}
                None if has_an_image && has_a_command && name == "entrypoint" => {}
                None => upper.push((key, low)),
            }
        }
    }
    over
}
