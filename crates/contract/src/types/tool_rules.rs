//! The part of a contract that decides on tool calls, which a change record names and a guard can take anew.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::choices::EffectClass;
use super::contract::Contract;
use super::effects::Cap;
use super::limits::Limits;
use super::rule::Rule;
use super::rulebook::Rulebook;
use super::tool::{Offering, Trust};
use super::unused_rules::Control;

const RULE_LISTS: [&str; 3] = ["allow", "ask", "deny"];
/// A guard holds each run of a client to these.
const CLIENTS_LIMITS: [&str; 3] = ["requests", "writes", "repeats"];

/// What a reload gives a live guard. A field is the [`Rulebook`]'s of the same name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolRules {
    pub tool_rules: Vec<Rule>,
    pub trust: Vec<Trust>,
    pub testers: Vec<String>,
    pub controls: Vec<Control>,
    limits: Limits,
    /// They lack their `hours`, since the gateway cannot open a time zone's file.
    caps: BTreeMap<EffectClass, Cap>,
}

impl ToolRules {
    /// Puts them in the place of the rulebook's own.
    pub fn replace_in(self, rulebook: &mut Rulebook) {
        let Self { tool_rules, trust, testers, controls, limits, mut caps } = self;
        for (class, cap) in &mut caps {
            cap.hours = rulebook.caps.remove(class).and_then(|old| old.hours);
        }
        (rulebook.tool_rules, rulebook.trust, rulebook.testers) = (tool_rules, trust, testers);
        (rulebook.controls, rulebook.limits, rulebook.caps) = (controls, limits, caps);
    }
}

fn items(section: Option<&Value>) -> &[Value] {
    match section {
        None | Some(Value::Null) => &[],
        Some(Value::Array(all)) => all,
        Some(only) => std::slice::from_ref(only),
    }
}

fn without(value: &Value, keys: &[&str]) -> Map<String, Value> {
    let mut fields = value.as_object().cloned().unwrap_or_default();
    fields.retain(|key, _| !keys.contains(&key.as_str()));
    fields
}

/// The same text, in whatever order the items and their keys were written.
fn in_order(items: impl Iterator<Item = Value>) -> Vec<String> {
    let mut all = Vec::from_iter(items.map(|mut item| {
        item.sort_all_objects();
        item.to_string()
    }));
    all.sort();
    all.dedup();
    all
}

impl Contract {
    /// Copies what a reload gives a live guard.
    pub fn tool_rules_for_a_reload(&self) -> ToolRules {
        let Rulebook { tool_rules, trust, testers, controls, limits, mut caps, .. } = self.rulebook();
        caps.values_mut().for_each(|cap| cap.hours = None);
        ToolRules { tool_rules, trust, testers, controls, limits, caps }
    }

    /// All that decides on a tool call in this stage, as text. It is the same for a twin and for its guard,
    /// whatever their servers run, and no comment, order or `why` changes it.
    pub fn tool_rules_as_text(&self) -> String {
        let section = |key: &str| self.outline.get(key);
        let written = |rule: &Rule| {
            let (list, rest) = rule.label.split_once('[')?;
            let entry = items(section(list)).get(rest.split_once(']')?.0.parse::<usize>().ok()?)?;
            Some(json!({ list: without(entry, &["why", "rollback", "stages"]) }))
        };
        let rules = self.tool_rules.iter().map(|rule| written(rule).unwrap_or_else(|| json!(rule.label)));
        let servers = self.tools.iter().map(|one| json!([one.name, one.dispatchers, one.pins]));
        let limits = [self.limits.requests, self.limits.writes, self.limits.repeats];
        let others = ["trust", "effects", "testers", "data", "stop_on", "monitors"]
            .map(|key| in_order(items(section(key)).iter().cloned()));
        json!([in_order(rules), in_order(servers), limits, others]).to_string()
    }

    /// The sections in which `new` differs by more than a reload can change.
    pub fn sections_that_need_a_restart(&self, new: &Self) -> Vec<String> {
        let lasting = |contract: &Self, key: &str| {
            let section = contract.outline.get(key);
            let is_for_hosts =
                |entry: &&Value| Offering::ALL.iter().all(|kind| entry.get(kind.name()).is_none());
            match key {
                "trust" | "testers" | "guard" | "$schema" => Value::Null,
                "limits" => without(section.unwrap_or_default(), &CLIENTS_LIMITS).into(),
                "effects" => {
                    let hours =
                        contract.caps.iter().filter_map(|(class, cap)| Some((class, cap.hours.as_ref()?)));
                    json!(Vec::from_iter(hours))
                }
                _ if RULE_LISTS.contains(&key) => {
                    items(section).iter().filter(is_for_hosts).cloned().collect()
                }
                _ => section.cloned().unwrap_or_default(),
            }
        };
        let keys = std::collections::BTreeSet::from_iter(self.outline.keys().chain(new.outline.keys()));
        keys.into_iter().filter(|key| lasting(self, key) != lasting(new, key)).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::Contract;

    fn load(more: &str) -> Contract {
        let text = format!("version: 1\nagent: {{command: x}}\ntools: {{bank: {{command: x}}}}\n{more}");
        crate::parse("test", &text, "/".as_ref()).unwrap()
    }

    const RULES: &str = "allow: [{tool: bank.list}, {tool: bank.pay, grounded: {to: task}}]";

    #[test]
    fn the_text_of_the_rules_changes_with_what_decides_and_with_nothing_else() {
        let text = |more: &str| load(more).tool_rules_as_text();
        for same in [
            "allow: [{grounded: {to: task}, tool: bank.pay, why: Bills}, {tool: bank.list}]",
            &format!("{RULES}\nlimits: {{memory: 1GiB}}\nguard: {{clients: {{a: {{from_env: A}}}}}}"),
            &format!("{RULES}\ndeny: [{{tool: bank.list, stages: [gated]}}]"),
        ] {
            assert_eq!(text(same), text(RULES), "{same}");
        }
        for other in [
            "allow: [{tool: bank.list}, {tool: bank.pay}]",
            "allow: [{tool: bank.list}]\nask: [{tool: bank.pay, grounded: {to: task}}]",
            &format!("{RULES}\nlimits: {{repeats: 3}}"),
            &format!("{RULES}\ntrust: [{{tool: bank.list, field: $.iban, as: payee}}]"),
            &format!("{RULES}\neffects: {{payment: {{count: 1}}}}"),
        ] {
            assert_ne!(text(other), text(RULES), "{other}");
        }
    }

    #[test]
    fn a_reload_can_change_the_rules_for_tools_and_no_host() {
        let needs = |more: &str| load(RULES).sections_that_need_a_restart(&load(more));
        assert_eq!(
            needs("deny: {tool: bank.pay}\nlimits: {repeats: 3}\neffects: {payment: {count: 1}}"),
            [""; 0]
        );
        assert_eq!(
            needs("services: {db: {command: x, http: 80}}\nallow: [{from: bank, to: db}]"),
            ["allow", "services"]
        );
        assert_eq!(needs("limits: {memory: 1GiB}"), ["limits"]);
    }
}
