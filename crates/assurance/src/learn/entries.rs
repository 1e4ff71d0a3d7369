//! The entries of `allow` and `ask`, as they are written.

use contract::amend::has_a_variable;
use contract::{Contract, Rule, UNLISTED};
use serde_json::Value;

/// A learnt rule takes these over from the one that it replaces.
pub(super) const CARRIED_KEYS: [&str; 3] = ["why", "reply", "rollback"];
const SELECTING_KEYS: [&str; 5] = ["to", "tool", "from", "methods", "access"];

/// An entry of `allow` that leads outside or to tools, or the `ask` for unlisted names.
pub(super) struct Entry<'a> {
    pub list: &'static str,
    pub at: usize,
    pub written: &'a Value,
    pub rule: &'a Rule,
}

impl<'a> Entry<'a> {
    pub fn all(contract: &'a Contract, sections: &'a Value) -> Vec<Self> {
        let entry = |list: &'static str, at: usize, written: &'a Value| {
            let (label, mut rules) =
                (format!("{list}[{at}] "), contract.rules.iter().chain(&contract.tool_rules));
            let rule = rules.find(|rule| rule.label.starts_with(&label))?;
            let is_one = match written.get("to").unwrap_or(written).as_str() {
                to if list == "ask" => to == Some(UNLISTED),
                Some(to) => {
                    !to.starts_with('@')
                        && rule.to.is_outside()
                        && rule.raw.is_empty()
                        && rule.stream_port().is_none()
                }
                None => written.get("tool").is_some(),
            };
            is_one.then_some(Self { list, at, written, rule })
        };
        let of = |list| {
            items(sections, list).iter().enumerate().filter_map(move |(at, written)| entry(list, at, written))
        };
        of("allow").chain(of("ask")).collect()
    }

    /// What it says that narrower rules could not say in its place.
    pub fn why_not_plain(&self) -> Option<String> {
        let mut keys =
            self.written.as_object().into_iter().flat_map(|fields| fields.keys().map(String::as_str));
        let other = keys.find(|key| !SELECTING_KEYS.contains(key) && !CARRIED_KEYS.contains(key));
        other
            .map(|key| format!("it has `{key}`"))
            .or(has_a_variable(self.written).then(|| "it has a variable".to_owned()))
    }
}

pub(super) fn items<'a>(sections: &'a Value, list: &str) -> &'a [Value] {
    match sections.get(list) {
        None | Some(Value::Null) => &[],
        Some(Value::Array(all)) => all,
        Some(only) => std::slice::from_ref(only),
    }
}

/// Whether a run had the rules that are `written`, but for the values of their variables.
pub(super) fn are_the_same(written: &Value, of_a_run: &Value) -> bool {
    ["allow", "ask", "deny"].iter().all(|list| {
        let (own, other) = (items(written, list), items(of_a_run, list));
        own.len() == other.len()
            && own.iter().zip(other).all(|(own, other)| own == other || has_a_variable(own))
    })
}
