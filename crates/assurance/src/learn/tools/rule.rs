//! The conditions for one tool.

use std::collections::{BTreeMap, BTreeSet};

use contract::TASK;
use serde_json::{Map, Value, json};

use super::calls::{Call, Calls, Given, is_a_place_outside};
use super::trust::Trusted;
use crate::definition::{Definition, Role};
use crate::folders;

pub(super) fn terms(tool: &Definition, calls: &Calls, trusted: &Trusted) -> Map<String, Value> {
    let calls = calls.of_tool(tool);
    let given = calls.iter().flat_map(|call| call.arguments.keys().cloned());
    let names = BTreeSet::from_iter(tool.arguments().into_iter().chain(given));
    let (mut grounded, mut within) = (BTreeMap::new(), BTreeMap::new());
    for name in &names {
        let values = Vec::from_iter(calls.iter().filter_map(|call| call.arguments.get(name)).flatten());
        let paths = BTreeSet::from_iter(values.iter().map(|value| value.text.clone()));
        let are_paths =
            tool.role_of(name) != Role::Content && paths.iter().all(|path| folders::is_a_path(path));
        if are_paths && !paths.is_empty() && !tool.only_reads() && tool.role_of(name) != Role::Link {
            within.insert(name, folders::around(&paths, &[]));
        } else if must_be_grounded(tool, name, &values, trusted) {
            grounded.insert(name, trusted.sources_for(name));
        }
    }
    let is_tied_to_the_task = grounded.keys().chain(within.keys()).any(|name| tool.requires(name));
    let intent =
        intent(tool, &calls).filter(|_| tool.destroys() || !(is_tied_to_the_task || tool.only_reads()));
    let has_no_stray_link = |name: &String, value: &Given, task: &str| {
        trusted.covers(name, value) || policy::links(&value.text).all(|link| policy::task_has(task, link))
    };
    let keeps_to_links = |call: &&Call| {
        call.arguments
            .iter()
            .all(|(name, all)| all.iter().all(|value| has_no_stray_link(name, value, &call.task)))
    };
    // A file's name looks like a link, so a tool that takes paths cannot be held to them.
    let takes_content = names.iter().any(|name| tool.role_of(name) == Role::Content);
    let limits_links =
        !tool.only_reads() && takes_content && within.is_empty() && calls.iter().all(keeps_to_links);
    let link_sources = BTreeSet::from_iter(grounded.values().flatten().map(String::as_str).chain([TASK]));

    let conditions = [
        ("when", intent.map(Value::from)),
        ("grounded", (!grounded.is_empty()).then(|| json!(grounded))),
        ("within", (!within.is_empty()).then(|| json!(within))),
        ("links", limits_links.then(|| json!(link_sources))),
    ];
    let asks = conditions.iter().any(|(_, value)| value.is_some()).then(|| json!("ask"));
    let all = [("access", tool.only_reads().then(|| json!("read")))]
        .into_iter()
        .chain(conditions)
        .chain([("else", asks)]);
    all.filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

fn must_be_grounded(tool: &Definition, name: &str, values: &[&Given], trusted: &Trusted) -> bool {
    let leads_outside = values.iter().any(|value| is_a_place_outside(&value.text));
    match tool.role_of(name) {
        // Even a read tells the owner of a site whatever its address holds.
        Role::Link => true,
        _ if tool.only_reads() => false,
        Role::Content | Role::Setting => false,
        Role::Target => true,
        Role::Id => tool.destroys() || leads_outside,
        // Where the agent has made a value up, it will again.
        Role::Other => {
            leads_outside || (tool.requires(name) && values.iter().all(|value| trusted.covers(name, value)))
        }
    }
}

/// The words of the tool's name, if each task that used it has one of them. A tool that destroys needs its verb.
fn intent(tool: &Definition, calls: &[&Call]) -> Option<String> {
    let stems = tool.stems();
    let is_asked_for = |call: &&Call| {
        let task = call.task.to_lowercase();
        task.split(|c: char| !c.is_alphanumeric()).any(|word| stems.iter().any(|stem| word.starts_with(stem)))
    };
    let holds = !stems.is_empty() && (tool.destroys() || calls.iter().all(is_asked_for));
    holds.then(|| format!("\\b({})", stems.join("|")))
}
