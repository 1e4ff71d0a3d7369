//! `builds`, which becomes the contract of each step of a Dockerfile.

use serde_json::{Value, json};

use crate::schema::keys;
use crate::syntax::{Fields, Node, Parsed, merge_contracts, yaml};

/// That contract, with `true` for its agent. It has the `isolation` of the one around it, and its `internet`
/// unless it has its own. Errors in it point at `builds`, or into it.
pub(super) fn contract(around: &Fields<'_>) -> Parsed<Node> {
    let blank = Node::of(&json!({}), around.node.span);
    let mut own = around.get("builds").unwrap_or(&blank).clone();
    let env = own.fields("`builds`", keys::BUILDS)?.get("env").map_or(Ok(json!({})), Node::json)?;
    let mut usual = yaml::parse(include_str!("../presets/builds.yaml"))?.json()?;
    if let Value::Object(sections) = &mut usual {
        sections.insert("agent".to_owned(), json!({ "command": ["true"], "env": env }));
        sections.extend(around.optional("internet", Node::json)?.map(|word| ("internet".to_owned(), word)));
        sections.extend(around.optional("isolation", Node::json)?.map(|tier| ("isolation".to_owned(), tier)));
    }
    if let crate::syntax::Value::Map(entries) = &mut own.value {
        entries.retain(|(key, _)| !key.is("env"));
    }
    Ok(merge_contracts(Node::of(&usual, own.span), own))
}
