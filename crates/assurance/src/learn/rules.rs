//! Which rules are replaced, and by what.

use std::collections::BTreeMap;

use contract::amend::Edit;
use contract::{Contract, Destination, Rule};
use serde_json::{Value, json};

use super::entries::Entry;
use super::guards::{Guards, rule_of};
use super::items::{Item, Manner, items_for, merged};
use super::seen::{Act, Seen};

#[derive(Default)]
pub(super) struct Narrowed {
    /// The last entry of a list comes first, so that each keeps its place until it goes.
    pub removals: Vec<Edit>,
    pub added: Vec<Item>,
    /// What stays wider than the runs needed, and why.
    pub remarks: Vec<String>,
}

pub(super) fn narrowed(
    contract: &Contract,
    sections: &Value,
    (guards, with_effects): (&Guards, bool),
    runs: &[Seen],
) -> Narrowed {
    let all = || runs.iter().flat_map(|run| &run.acts);
    let refused = Vec::from_iter(runs.iter().flat_map(|run| &run.refused));
    let mut by_rule: BTreeMap<&str, Vec<&Act>> = BTreeMap::new();
    for act in all() {
        by_rule.entry(&act.rule).or_default().push(act);
    }
    let replace = |acts: &[&Act], written: &Value, parent: Option<&Rule>, keeps_ids| {
        if acts.iter().any(|act| act.names_another_method) {
            return Err("one of its requests names a second method".to_owned());
        }
        let items = items_for(acts, written, &refused, Manner { keeps_ids, with_effects });
        items.iter().find_map(|(item, _)| guards.why_wider(item, parent)).map_or(Ok(items), Err)
    };

    let mut narrowed = Narrowed::default();
    for entry in Entry::all(contract, sections) {
        let (rule, acts) = (entry.rule, by_rule.remove(entry.rule.label.as_str()).unwrap_or_default());
        let why = entry
            .why_not_plain()
            .or_else(|| guards.why_needed(rule))
            .or_else(|| why_listed(entry.written, all()));
        let parent = Some(rule).filter(|rule| rule.to != Destination::Unlisted);
        match why.map_or_else(|| replace(&acts, entry.written, parent, false), Err) {
            Ok(items) => {
                narrowed
                    .removals
                    .insert(0, Edit::Replace { list: entry.list.to_owned(), at: entry.at, item: None });
                narrowed.added.extend(items);
            }
            Err(why) => narrowed.remarks.push(format!("{} stays as it is: {why}", rule.label)),
        }
    }
    for (label, acts) in by_rule {
        let Some(to) = Rule::added_in_mid_run(label) else { continue };
        let granted = rule_of(Some(&json!(to)), None, contract::AGENT);
        match replace(&acts, &Value::Null, granted.as_ref(), false)
            .or_else(|_| replace(&acts, &Value::Null, None, true))
        {
            Ok(items) => narrowed.added.extend(items),
            Err(why) => {
                narrowed.remarks.push(format!("{to}, which was allowed in mid-run, is left out: {why}"))
            }
        }
    }
    let is_the_same = |one: &Act, other: &Act| {
        (&one.method, &one.url.host, one.url.path(), &one.tool)
            == (&other.method, &other.url.host, other.url.path(), &other.tool)
    };
    for act in refused.iter().filter(|refused| all().any(|act| is_the_same(act, refused))) {
        let what = act.tool.clone().unwrap_or_else(|| format!("{} {}", act.method, act.url));
        narrowed.remarks.push(format!(
            "{what} was refused once and let through once, so it is allowed; give its rule `args`"
        ));
    }
    Narrowed { added: merged(narrowed.added), ..narrowed }
}

/// A client cannot even list the tools of a server that has no rule.
fn why_listed<'a>(written: &Value, mut acts: impl Iterator<Item = &'a Act>) -> Option<String> {
    let server = written.get("tool")?.as_str()?.split('.').next()?;
    let is_its = |act: &Act| act.tool.as_deref().and_then(|tool| tool.split('.').next()) == Some(server);
    (server != "*" && !acts.any(is_its)).then(|| "no tool of its server was called".to_owned())
}
