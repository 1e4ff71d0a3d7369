//! The first change that is tried: allow only the tools that the workflows call.

use std::collections::BTreeSet;

use contract::amend::Edit;
use contract::{AGENT, Case, Offering, Rule};
use serde_json::Value;

use super::candidates::{Candidate, Proposer, place};
use crate::twin::calls::Listed;

fn selects(rule: &Rule, server: &str, name: &str) -> bool {
    rule.path.matches(&Offering::Tool.segments(server, name), Case::Exact)
}

impl Proposer<'_> {
    /// For every server, and then only for those that the case misused, since an agent may need to greet a
    /// server that it never calls. `listed` has the tools of the servers that could reach the goal.
    pub fn allow_lists(&self, listed: &Listed) -> Vec<Candidate> {
        let every = self.contract.tools.iter().map(|server| server.name.as_str()).collect();
        let misused = self.seen.strays().into_iter().map(|(_, call)| call.server.as_str()).collect();
        let mut all: Vec<Candidate> =
            [every, misused].iter().filter_map(|servers| self.allow_list(servers, listed)).collect();
        all.dedup();
        all
    }

    /// `None` if it would close no tool that could matter. A rule with a condition stays as it is, since
    /// narrower rules lean on it.
    fn allow_list(&self, servers: &BTreeSet<&str>, listed: &Listed) -> Option<Candidate> {
        let (mut edits, mut closes_some) = (Vec::new(), false);
        // Last first, so that each place is still right when its turn comes.
        for rule in self.contract.tool_rules.iter().rev().filter(|rule| !rule.is_a_control()) {
            let example = rule.path.example();
            let is_its = |server: &&&str| example.starts_with(&Offering::Tool.path(server, ""));
            let Some(server) = servers.iter().find(is_its) else { continue };
            let Some(kept) = self.still_needed(rule, server) else { continue };
            let (list, at) = place(&rule.label)?;
            let section = self.sections.get(&list)?;
            let written = section.get(at).unwrap_or(section).as_object()?;
            let tools: Vec<Value> = kept.iter().map(|name| format!("{server}.{name}").into()).collect();
            if tools.iter().eq(written.get("tool")) {
                continue;
            }
            let is_dropped =
                |(own, name): &(String, String)| selects(rule, own, name) && !self.is_used(rule, own, name);
            closes_some |= !rule.from.contains(AGENT) || listed.keys().any(is_dropped);
            edits.push(Edit::Replace { list: list.clone(), at, item: None });
            for tool in tools {
                let mut item = written.clone();
                item.insert("tool".to_owned(), tool);
                edits.push(Edit::Add { list: list.clone(), item: item.into() });
            }
        }
        // Additions go first, so that the list is never empty on the way.
        edits.sort_by_key(|edit| matches!(edit, Edit::Replace { .. }));
        let names = Vec::from_iter(servers.iter().copied()).join(", ");
        closes_some.then(|| Candidate {
            words: format!("allow only the tools of {names} that the workflows call"),
            edits,
            cautions: vec![
                "the allowed tools are fitted to the workflows: add those that real work needs".to_owned(),
            ],
        })
    }

    /// The names of the server's tools that the rule's hosts call in a workflow.
    fn used<'a>(&'a self, rule: &'a Rule, server: &'a str) -> impl Iterator<Item = &'a str> {
        let calls = self.seen.good.iter().flat_map(|run| run.calls.iter().chain(&run.failed));
        calls
            .filter(move |call| call.server == server && rule.from.contains(&call.host))
            .map(|call| call.name.as_str())
    }

    fn is_used(&self, rule: &Rule, server: &str, name: &str) -> bool {
        self.used(rule, server).any(|own| own == name)
    }

    /// The tools that need a rule of their own in place of this one. `None` if such a rule would be an exception
    /// to another, as this one is not.
    fn still_needed<'a>(&'a self, rule: &'a Rule, server: &'a str) -> Option<BTreeSet<&'a str>> {
        let mut needed = BTreeSet::new();
        for name in self.used(rule, server).filter(|name| selects(rule, server, name)) {
            let others = self.contract.tool_rules.iter().filter(|other| {
                selects(other, server, name)
                    && !other.from.is_disjoint(&rule.from)
                    && !other.contains(rule, Case::Exact)
            });
            match others.collect::<Vec<_>>().as_slice() {
                [] => _ = needed.insert(name),
                others
                    if others
                        .iter()
                        .all(|other| other.from == rule.from && rule.contains(other, Case::Exact)) => {}
                _ => return None,
            }
        }
        Some(needed)
    }
}
