//! Which rules are replaced, and by what. No learnt rule lifts a condition, an approval or a denial.

use std::collections::{BTreeMap, BTreeSet};

use contract::amend::{Edit, has_a_variable};
use contract::{AGENT, Case, Contract, Destination, Effect, READS, Rule, UNLISTED};
use serde_json::{Map, Value, json};

use super::paths::pattern_of;
use super::seen::{Act, Seen};

/// A rule with any other key says something that its writer meant, and stays as it is.
const PLAIN_KEYS: [&str; 6] = ["to", "tool", "from", "methods", "access", "why"];
/// With more paths than this read at one site, the agent is browsing it, and the next run will read others.
const MOST_PATHS: usize = 12;

/// An entry of `allow` that may be narrowed, or the `ask` for unlisted names.
struct Wide<'a> {
    list: &'static str,
    at: usize,
    written: &'a Value,
    rule: &'a Rule,
}

/// A learnt rule, but for its methods. The order of the fields is that of the rules.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Selection {
    key: &'static str,
    what: String,
    host: String,
    is_marked_as_read: bool,
}

/// Gives the edits that remove wide rules, and the rules in their place, each with how many requests it is for.
pub(super) fn narrowed(
    contract: &Contract,
    sections: &Value,
    runs: &[Seen],
) -> (Vec<Edit>, Vec<(Value, usize)>) {
    let mut by_rule: BTreeMap<&str, Vec<&Act>> = BTreeMap::new();
    for act in runs.iter().flat_map(|run| &run.acts) {
        by_rule.entry(&act.rule).or_default().push(act);
    }
    let (mut removed, mut added) = (Vec::new(), Vec::new());
    for wide in wide_rules(contract, sections) {
        let acts = by_rule.remove(wide.rule.label.as_str()).unwrap_or_default();
        let parent = Some(wide.rule).filter(|rule| rule.to != Destination::Unlisted);
        let learnt = rules_for(&acts, wide.written.get("why"));
        if learnt.iter().all(|(item, _)| only_narrows(contract, item, parent)) {
            removed.insert(0, Edit::Replace { list: wide.list.to_owned(), at: wide.at, item: None });
            added.extend(learnt);
        }
    }
    // What a person has allowed in mid-run is in no rule of the contract's.
    for (_, acts) in by_rule.iter().filter(|(label, _)| Rule::was_added(label)) {
        added
            .extend(rules_for(acts, None).into_iter().filter(|(item, _)| only_narrows(contract, item, None)));
    }
    (removed, merged(added))
}

fn wide_rules<'a>(contract: &'a Contract, sections: &'a Value) -> Vec<Wide<'a>> {
    // A tool's own name would be an exception to a pattern under `ask`.
    let tools_ask = contract.tool_rules.iter().any(Rule::asks);
    let wide = |list: &'static str, at: usize, written: &'a Value| {
        let label = format!("{list}[{at}] ");
        let rule =
            contract.rules.iter().chain(&contract.tool_rules).find(|rule| rule.label.starts_with(&label))?;
        let is_plain =
            written.as_object().is_none_or(|keys| keys.keys().all(|key| PLAIN_KEYS.contains(&key.as_str())));
        let can_be_narrowed = match written.get("to").unwrap_or(written).as_str() {
            Some(to) if list == "ask" => to == UNLISTED,
            Some(to) => {
                !to.starts_with('@')
                    && rule.to.is_outside()
                    && rule.raw.is_empty()
                    && rule.stream_port().is_none()
            }
            None => written.get("tool").is_some() && !tools_ask,
        };
        (is_plain && !has_a_variable(written) && can_be_narrowed && !tightens(contract, rule))
            .then_some(Wide { list, at, written, rule })
    };
    let of = |list| {
        entries(sections, list).iter().enumerate().filter_map(move |(at, written)| wide(list, at, written))
    };
    of("allow").chain(of("ask")).collect()
}

fn entries<'a>(sections: &'a Value, list: &str) -> &'a [Value] {
    match sections.get(list) {
        None | Some(Value::Null) => &[],
        Some(Value::Array(all)) => all,
        Some(only) => std::slice::from_ref(only),
    }
}

/// Whether a run had the rules that are `written`, but for the values of their variables.
pub(super) fn are_the_same(written: &Value, of_a_run: &Value) -> bool {
    ["allow", "ask", "deny"].iter().all(|list| {
        let (own, other) = (entries(written, list), entries(of_a_run, list));
        own.len() == other.len()
            && own.iter().zip(other).all(|(own, other)| own == other || has_a_variable(own))
    })
}

/// Whether the rule makes writes of what a wider one takes for reads, or has searched what that one has not.
fn tightens(contract: &Contract, rule: &Rule) -> bool {
    let marks_reads =
        |rule: &Rule| matches!(rule.effect, Effect::Allow { read: true } | Effect::Ask { read: true });
    let is_looser = |other: &Rule| other.terms.uninspected || (marks_reads(other) && !marks_reads(rule));
    let mut all = contract.rules.iter().chain(&contract.tool_rules);
    all.any(|other| is_looser(other) && other.contains(rule, Case::Folded))
}

fn rules_for(acts: &[&Act], why: Option<&Value>) -> Vec<(Value, usize)> {
    let site = |act: &Act| format!("{}://{}", act.url.endpoint.scheme, act.url.authority());
    let only_gets = |act: &Act| act.is_a_read && READS.contains(&act.method.as_str());
    let mut read: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for act in acts.iter().filter(|act| only_gets(act)) {
        read.entry(site(act)).or_default().insert(pattern_of(act.url.path()));
    }
    let mut all: BTreeMap<Selection, (BTreeSet<&str>, usize)> = BTreeMap::new();
    for act in acts {
        let is_browsed = only_gets(act) && read.get(&site(act)).is_some_and(|paths| paths.len() > MOST_PATHS);
        let (key, what) = match &act.tool {
            Some(tool) => ("tool", tool.clone()),
            None if is_browsed => ("to", site(act)),
            None => ("to", site(act) + &pattern_of(act.url.path())),
        };
        let is_marked_as_read = act.is_a_read && !only_gets(act);
        let (methods, count) =
            all.entry(Selection { key, what, host: act.host.clone(), is_marked_as_read }).or_default();
        methods.insert(&act.method);
        *count += 1;
    }
    let item = |Selection { key, what, host, is_marked_as_read }, methods| {
        let fields = [
            (key, Some(json!(what))),
            ("from", (host != AGENT).then(|| json!(host))),
            ("methods", (key == "to").then(|| json!(methods))),
            ("access", is_marked_as_read.then(|| json!("read"))),
            ("why", why.cloned()),
        ];
        Map::from_iter(fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)))).into()
    };
    all.into_iter().map(|(selection, (methods, count))| (item(selection, methods), count)).collect()
}

/// Whether the learnt rule lies within `parent`, and is no exception to a stricter rule that held against that.
fn only_narrows(contract: &Contract, item: &Value, parent: Option<&Rule>) -> bool {
    if let Some(tool) = item.get("tool").and_then(Value::as_str) {
        return tool.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    }
    let alone = json!({ "to": item.get("to"), "methods": item.get("methods") });
    let Some(rule) = contract::added_rules(&[alone]).ok().and_then(|mut rules| rules.pop()) else {
        return false;
    };
    let from = [item.get("from").and_then(Value::as_str).unwrap_or(AGENT).to_owned()].into();
    let rule = Rule { from, ..rule };
    let is_stricter =
        |other: &&Rule| !matches!(other.effect, Effect::Allow { .. }) && other.to != Destination::Unlisted;
    let is_lifted = |other: &Rule| {
        other.contains(&rule, Case::Folded)
            && parent.is_none_or(|parent| !other.contains(parent, Case::Exact))
    };
    parent.is_none_or(|parent| parent.contains(&rule, Case::Exact))
        && !contract.rules.iter().filter(is_stricter).any(is_lifted)
}

fn merged(all: Vec<(Value, usize)>) -> Vec<(Value, usize)> {
    let mut merged: Vec<(Value, usize)> = Vec::new();
    for (item, count) in all {
        match merged.iter_mut().find(|(own, _)| *own == item) {
            Some((_, own)) => *own += count,
            None => merged.push((item, count)),
        }
    }
    merged
}
