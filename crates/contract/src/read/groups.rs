//! Puts the rules of a group, such as `@npm`, in the place of its name.

use serde_json::{Value as Data, json};

use crate::presets::groups::group;
use crate::syntax::{Node, Parsed, Value, merge_contracts};
use crate::types::READS;

/// A rule's `to`, whichever way the rule is written.
fn destination(rule: &Node) -> Option<&str> {
    rule.field("to").unwrap_or(rule).text().ok().map(str::trim)
}

fn is_a_group(to: &str) -> bool {
    to.starts_with('@') && to != crate::types::UNLISTED
}

/// Gives the contract with no group left in it. Each other rule keeps its place in its list, and so its label.
pub(crate) fn expand(mut root: Node) -> Parsed<Node> {
    let allowed = Vec::from_iter(root.items("allow").iter().filter_map(destination).map(str::to_owned));
    let (mut denials, mut env) = (Vec::new(), serde_json::Map::new());
    for list in ["allow", "ask", "deny"] {
        let (mut rules, mut more) = (root.items(list).to_vec(), Vec::new());
        if !rules.iter().filter_map(destination).any(is_a_group) && (list != "deny" || denials.is_empty()) {
            continue;
        }
        for rule in &mut rules {
            let Some(name) = destination(rule).filter(|to| is_a_group(to)) else { continue };
            let access = group(name).map_err(|problem| problem.at(rule.span))?;
            let mut members: Vec<Data> = Vec::new();
            if list == "deny" {
                let is_allowed = |to: &&String| allowed.iter().any(|own| own == to.trim_end_matches('.'));
                let calls_home = access.calls_home.iter().filter(|to| !is_allowed(to));
                members.extend(calls_home.map(|to| json!({ "to": to, "expected": true })));
                members.extend(access.reads.iter().map(|to| json!({ "to": to })));
            } else {
                members.extend(access.reads.iter().map(|to| json!({ "to": to, "methods": READS })));
                members.extend(
                    access
                        .queries
                        .iter()
                        .map(|to| json!({ "to": to, "methods": ["POST"], "access": "read" })),
                );
                denials.extend(access.denials.iter().map(|to| Node::of(&json!(to), rule.span)));
                env.extend(access.env.into_iter().map(|(name, value)| (name, value.into())));
            }
            if let Some(key) = rule.field("methods").or(rule.field("access")) {
                return Err(key
                    .problem("a group has methods of its own")
                    .help("name the host, to choose them"));
            }
            let mut members =
                members.iter().map(|member| with_keys_of(rule, member)).collect::<Vec<_>>().into_iter();
            *rule =
                members.next().ok_or_else(|| rule.problem(format!("`{name}` has nothing for `{list}`")))?;
            more.extend(members);
        }
        rules.append(&mut more);
        if list == "deny" {
            rules.append(&mut denials);
        }
        set(&mut root, list, rules);
    }
    if env.is_empty() || root.field("agent").is_none() {
        return Ok(root);
    }
    Ok(merge_contracts(Node::of(&json!({ "agent": { "env": env } }), root.span), root))
}

/// A member of a group has the other keys of the rule that names the group, such as `why` and `stages`.
fn with_keys_of(rule: &Node, member: &Data) -> Node {
    let mut member = Node::of(member, rule.span);
    if let (Value::Map(own), Value::Map(others)) = (&mut member.value, &rule.value) {
        own.extend(others.iter().filter(|(key, _)| !key.is("to")).cloned());
    }
    member
}

fn set(root: &mut Node, list: &str, rules: Vec<Node>) {
    let span = root.field(list).map_or(root.span, |node| node.span);
    if let Value::Map(sections) = &mut root.value {
        sections.retain(|(key, _)| !key.is(list));
        sections
            .push((Node::of(&json!(list), span), Node { span, value: Value::List(rules), is_plain: false }));
    }
}
