//! The rules under which some requests pass, and little else.

use std::collections::{BTreeMap, BTreeSet};

use contract::{AGENT, EffectClass, READS};
use serde_json::{Map, Value, json};

use super::effects::effect_of;
use super::entries::CARRIED_KEYS;
use super::paths::pattern_of;
use super::seen::Act;

/// With more paths than this read at one site, the agent is browsing it, and the next run will read others.
const MOST_PATHS: usize = 12;

/// An entry for `allow`, and how many requests it is for.
pub(super) type Item = (Value, usize);

/// A learnt rule, but for its methods. The order of the fields is that of the rules.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Selection {
    key: &'static str,
    what: String,
    host: String,
    is_marked_as_read: bool,
    effect: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub(super) struct Manner {
    /// A rule names the very path.
    pub keeps_ids: bool,
    pub with_effects: bool,
}

fn site(act: &Act) -> String {
    format!("{}://{}", act.url.endpoint.scheme, act.url.authority())
}

fn only_gets(act: &Act) -> bool {
    act.is_a_read && READS.contains(&act.method.as_str())
}

/// `replaced` is the entry that let the requests through. Where a pattern would take in
/// a request that a person has `refused`, a rule names the very path.
pub(super) fn items_for(
    acts: &[&Act],
    replaced: &Value,
    refused: &[&Act],
    Manner { keeps_ids, with_effects }: Manner,
) -> Vec<Item> {
    let exact = |act: &Act| site(act) + &act.url.path().replace('*', "%2A").replace('$', "%24");
    // A mailbox or a repository has a name, even where that looks like an id.
    let has_ids = |act: &Act| act.url.endpoint.scheme.is_web();
    let general = |act: &Act| if has_ids(act) { site(act) + &pattern_of(act.url.path()) } else { exact(act) };
    let refused_sites: BTreeSet<String> =
        refused.iter().filter(|act| only_gets(act)).map(|act| site(act)).collect();
    let refused: BTreeSet<_> = refused.iter().map(|act| (&act.method, general(act))).collect();
    let mut read: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for act in acts.iter().filter(|act| has_ids(act) && only_gets(act) && !refused_sites.contains(&site(act)))
    {
        read.entry(site(act)).or_default().insert(general(act));
    }
    let mut all: BTreeMap<Selection, (BTreeSet<&str>, usize)> = BTreeMap::new();
    for act in acts {
        let (key, what) = match &act.tool {
            Some(tool) => ("tool", tool.clone()),
            None if keeps_ids || refused.contains(&(&act.method, general(act))) => ("to", exact(act)),
            None if only_gets(act) && read.get(&site(act)).is_some_and(|paths| paths.len() > MOST_PATHS) => {
                ("to", site(act))
            }
            None => ("to", general(act)),
        };
        let is_marked_as_read = act.is_a_read && !only_gets(act);
        let effect = effect_of(act).filter(|_| with_effects).map(EffectClass::name);
        let (methods, count) = all
            .entry(Selection { key, what, host: act.host.clone(), is_marked_as_read, effect })
            .or_default();
        methods.insert(&act.method);
        *count += 1;
    }
    all.into_iter()
        .map(|(selection, (methods, count))| (written(selection, &methods, replaced), count))
        .collect()
}

fn written(
    Selection { key, what, host, is_marked_as_read, effect }: Selection,
    methods: &BTreeSet<&str>,
    replaced: &Value,
) -> Value {
    let own = [
        (key, Some(json!(what))),
        ("from", (host != AGENT).then(|| json!(host))),
        ("methods", (key == "to").then(|| json!(methods))),
        ("access", is_marked_as_read.then(|| json!("read"))),
        ("effects", effect.map(|effect| json!([effect]))),
    ];
    let fields = own.into_iter().chain(CARRIED_KEYS.map(|name| (name, replaced.get(name).cloned())));
    Map::from_iter(fields.filter_map(|(name, value)| Some((name.to_owned(), value?)))).into()
}

pub(super) fn merged(all: Vec<Item>) -> Vec<Item> {
    let mut merged: Vec<Item> = Vec::new();
    for (item, count) in all {
        match merged.iter_mut().find(|(own, _)| *own == item) {
            Some((_, own)) => *own += count,
            None => merged.push((item, count)),
        }
    }
    merged
}
