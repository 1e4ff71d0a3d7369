//! What keeps a learnt contract from allowing more than the old one, in any stage.

use contract::{AGENT, Case, Contract, Destination, Effect, Rule};
use serde_json::{Value, json};

/// The contract as it is in each stage in which it can run.
pub(super) struct Guards(pub Vec<Contract>);

fn could_overlap(one: &Rule, other: &Rule) -> bool {
    let differ = |pair: (Option<Vec<u8>>, Option<Vec<u8>>)| {
        pair.0.zip(pair.1).is_some_and(|(a, b)| !a.eq_ignore_ascii_case(&b))
    };
    (one.to.contains(&other.to) || other.to.contains(&one.to))
        && !one.path.literals().zip(other.path.literals()).any(differ)
}

/// The rule that an entry with this `to` would be.
pub(super) fn rule_of(to: Option<&Value>, methods: Option<&Value>, host: &str) -> Option<Rule> {
    let mut written = json!({ "to": to? });
    written.as_object_mut()?.extend(methods.map(|methods| ("methods".to_owned(), methods.clone())));
    let rule = contract::added_rules(&[written]).ok()?.pop()?;
    Some(Rule { from: [host.to_owned()].into(), ..rule })
}

impl Guards {
    fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.0.iter().flat_map(|contract| contract.rules.iter().chain(&contract.tool_rules))
    }

    /// Whether no stage says anything of effects.
    pub fn leave_effects_open(&self) -> bool {
        self.0.iter().all(super::effects::are_open)
    }

    /// Why the rule is needed whole, if it makes writes of what another takes for reads, or has searched what that has not.
    pub fn why_needed(&self, rule: &Rule) -> Option<String> {
        let is_looser = |other: &&Rule| {
            (other.terms.uninspected || (other.marks_as_read("POST") && !rule.marks_as_read("POST")))
                && could_overlap(rule, other)
                && !rule.contains(other, Case::Exact)
        };
        self.rules().find(is_looser).map(|other| format!("it is stricter than {}", other.label))
    }

    /// Why a learnt rule cannot stand in for `parent`, which is `None` if a person let its requests through.
    pub fn why_wider(&self, item: &Value, parent: Option<&Rule>) -> Option<String> {
        if let Some(tool) = item.get("tool").and_then(Value::as_str) {
            return self.why_not_by_name(tool);
        }
        let host = item.get("from").and_then(Value::as_str).unwrap_or(AGENT);
        let is_open_ended = item.get("to").and_then(Value::as_str).is_some_and(|to| to.ends_with("**"));
        let rule = rule_of(item.get("to"), item.get("methods"), host)
            .filter(|rule| !is_open_ended || rule.lists_only_reads());
        let Some(rule) = rule else { return Some("no narrow rule can name one of its requests".to_owned()) };
        if parent.is_some_and(|parent| !parent.contains(&rule, Case::Exact)) {
            return Some("it names its own ids".to_owned());
        }
        let is_lifted = |other: &&Rule| {
            !matches!(other.effect, Effect::Allow { .. })
                && other.to != Destination::Unlisted
                && other.contains(&rule, Case::Folded)
                && parent.is_none_or(|parent| !other.contains(parent, Case::Exact))
        };
        self.rules()
            .find(is_lifted)
            .map(|other| format!("a narrower rule would be an exception to {}", other.label))
    }

    /// A tool that was called lies under no denial of its own stage, but its name would lift an `ask`, or another stage's.
    fn why_not_by_name(&self, tool: &str) -> Option<String> {
        if !tool.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)) {
            return Some("no narrow rule can name one of its tools".to_owned());
        }
        let is_in_every_stage = |rule: &Rule| {
            self.0.iter().all(|contract| contract.tool_rules.iter().any(|own| own.label == rule.label))
        };
        let mut all = self.0.iter().flat_map(|contract| &contract.tool_rules);
        let stricter = all.find(|rule| rule.asks() || (!rule.allows() && !is_in_every_stage(rule)));
        stricter.map(|other| format!("a narrower rule could be an exception to {}", other.label))
    }
}
