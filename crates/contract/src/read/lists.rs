//! What the rules for HTTP and those for tools share: the lists `allow`, `ask` and `deny`.

use std::collections::HashMap;

use crate::schema::keys;
use crate::syntax::{Fields, Node, Parsed};
use crate::types::{Case, Destination, Effect, Endpoint, Rule};

/// One of these keys makes a rule one for a tool server.
pub(super) const TOOL_SELECTORS: &[&str] = &["tool", "resource", "prompt"];

/// Rules, each with the node that it was read from.
pub(super) type Written<'a> = Vec<(Rule, &'a Node)>;

/// The list that a rule stands in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum List {
    Allow,
    Ask,
    Deny,
}

impl List {
    pub fn name(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        }
    }

    /// The keys that its rules take, for HTTP and for tools.
    pub fn keys(self) -> &'static [&'static str] {
        if self == Self::Deny { keys::DENY } else { keys::ALLOW }
    }

    /// The effect of one of its rules, with that rule's `access` or `expected`.
    pub fn effect(self, rule: &Node) -> Parsed<Effect> {
        let read = rule.field("access").map_or(Ok(false), |node| node.choice("access", &[("read", true)]))?;
        Ok(match self {
            Self::Allow => Effect::Allow { read },
            Self::Ask => Effect::Ask { read },
            Self::Deny => Effect::Deny { expected: rule.field("expected").map_or(Ok(false), Node::flag)? },
        })
    }
}

pub(super) fn is_for_tools(rule: &Node) -> bool {
    TOOL_SELECTORS.iter().any(|key| rule.field(key).is_some())
}

/// Gives the rules of `allow` and `ask`, and then those of `deny`. `read` gets each entry with its list and
/// its index, and passes over one by giving `None`.
pub(super) fn read_lists<'a>(
    contract: &Fields<'a>,
    read: impl Fn(List, usize, &Node) -> Parsed<Option<Rule>>,
) -> Parsed<(Written<'a>, Written<'a>)> {
    let read_list = |list: List| -> Parsed<Written<'a>> {
        let mut rules = Vec::new();
        for (index, node) in contract.node.items(list.name()).iter().enumerate() {
            rules.extend(read(list, index, node)?.map(|rule| (rule, node)));
        }
        Ok(rules)
    };
    let (allows, asks, denies) = (read_list(List::Allow)?, read_list(List::Ask)?, read_list(List::Deny)?);
    refuse_cancelled(&allows, &asks, "asks about")?;
    let allows = [allows, asks].concat();
    refuse_cancelled(&allows, &denies, "denies")?;
    Ok((allows, denies))
}

/// An allow with exactly the scope of a stricter rule is no exception to it, and loses every time. A
/// denial of every port is compared on the usual ones, so that `a.test` in both lists stays a mistake.
fn refuse_cancelled(allows: &[(Rule, &Node)], denies: &[(Rule, &Node)], verb: &str) -> Parsed<()> {
    let usual =
        |one: &Endpoint| if one.is_on_every_port() { Endpoint::default_for(one.scheme) } else { *one };
    let mut by_destination: HashMap<&Destination, Vec<Rule>> = HashMap::new();
    for (deny, _) in denies {
        let endpoints = deny.endpoints.iter().map(usual).collect();
        by_destination.entry(&deny.to).or_default().push(Rule { endpoints, ..deny.clone() });
    }
    for (allow, node) in allows {
        let same = |deny: &&Rule| deny.contains(allow, Case::Folded) && allow.contains(deny, Case::Folded);
        if let Some(deny) = by_destination.get(&allow.to).into_iter().flatten().find(same) {
            return Err(node
                .problem(format!(
                    "this rule can never apply: line {} {verb} exactly the same",
                    deny.line.unwrap_or_default()
                ))
                .help("remove one of them, or make one narrower"));
        }
    }
    Ok(())
}
