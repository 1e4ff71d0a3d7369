//! What a run has seen of its tool servers: their pins, the values that they vouch for, and each call.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Mutex;

use contract::{Case, Offering, Rulebook, Trust, Verbatim};
use policy::{ToolAsk, leaves, links};
use serde_json::Value;

use super::awaited::Awaited;
use super::lists::Lists;
use super::message::Message;
use crate::sync::lock;

/// Past this many of a kind, no more are remembered.
const MAX_REMEMBERED: usize = 1 << 20;

pub(crate) struct Memory {
    trust: Vec<Trust>,
    /// The names of the contract's credentials.
    pub credentials: Vec<String>,
    state: Mutex<State>,
    pub(super) awaited: Awaited,
    pub(super) lists: Lists,
}

#[derive(Default)]
struct State {
    /// The digest of each tool's first definition, by its path.
    pins: HashMap<String, String>,
    changed: HashSet<String>,
    /// For each of those that promises data, some that fits.
    blank_results: HashMap<String, Value>,
    /// The labels of each trusted value, by its digest.
    trusted: HashMap<String, BTreeSet<String>>,
    calls: HashMap<String, u64>,
}

/// How a tool's definition stands to its pin.
pub(super) enum Listed {
    First(String),
    Same,
    Changed { is_news: bool },
}

fn digest_of(mut value: Verbatim) -> String {
    value.sort_all_objects();
    evidence::digest(value.to_string().as_bytes())
}

impl Memory {
    pub fn new(rulebook: &Rulebook) -> Self {
        let credentials = rulebook.credentials.iter().map(|credential| credential.name.clone()).collect();
        Self {
            trust: rulebook.trust.clone(),
            credentials,
            state: Mutex::default(),
            awaited: Default::default(),
            lists: Lists::new(rulebook),
        }
    }

    /// Counts the call, and gives what the policy must know of it.
    pub fn ask(&self, server: &str, message: &Message) -> ToolAsk {
        let mut ask = ToolAsk {
            server: server.to_owned(),
            offering: message.offering.clone(),
            mentions: message.mentions.clone(),
            ..ToolAsk::default()
        };
        if ask.offering.is_none() {
            return ask;
        }
        let (values, call) =
            (leaves(&message.arguments), format!("{} {}", ask.path(), digest_of(message.arguments.clone())));
        let state = &mut *lock(&self.state);
        let labelled = |value: &str| {
            Some((
                value.to_owned(),
                state.trusted.get(&evidence::digest(value.as_bytes()))?.iter().cloned().collect(),
            ))
        };
        let candidates = values
            .iter()
            .filter(|_| !state.trusted.is_empty())
            .flat_map(|value| links(value).chain([value.as_str()]));
        ask.trusted = candidates.filter_map(labelled).collect::<BTreeMap<_, _>>();
        ask.has_changed = state.changed.contains(&ask.path().to_lowercase());
        ask.is_unlisted = !state.pins.contains_key(&ask.path());
        ask.repeats = state.calls.get(&call).copied().unwrap_or(0);
        if state.calls.len() < MAX_REMEMBERED {
            state.calls.insert(call, ask.repeats + 1);
        }
        ask
    }

    /// `fixed` are the contract's own pins for that server.
    pub(super) fn compare(
        &self,
        server: &str,
        name: &str,
        definition: &Value,
        fixed: Option<&BTreeMap<String, String>>,
    ) -> Listed {
        let (state, path, digest) = (
            &mut *lock(&self.state),
            Offering::Tool.path(server, name),
            digest_of(definition.clone().into()),
        );
        let has_room = state.pins.len() + state.changed.len() < MAX_REMEMBERED;
        match state.pins.get(&path) {
            Some(pinned) if *pinned == digest => Listed::Same,
            None if has_room && fixed.is_none_or(|pins| pins.get(name) == Some(&digest)) => {
                let blank =
                    definition.get("outputSchema").filter(|schema| schema.is_object()).map(contract::fitting);
                state.blank_results.extend(blank.map(|blank| (path.clone(), blank)));
                state.pins.insert(path, digest.clone());
                Listed::First(digest)
            }
            pinned => Listed::Changed {
                is_news: (has_room || pinned.is_some()) && state.changed.insert(path.to_lowercase()),
            },
        }
    }

    /// The data of a result that the gateway gives in the tool's name.
    pub(super) fn blank_result(&self, server: &str, name: &str) -> Option<Value> {
        lock(&self.state).blank_results.get(&Offering::Tool.path(server, name)).cloned()
    }

    /// A value that the call itself gave is only an echo, and is not trusted.
    pub(super) fn learn(&self, ask: &ToolAsk, arguments: &Value, result: &Value) {
        let trusts: Vec<&Trust> =
            self.trust.iter().filter(|one| one.tool.matches(&ask.segments(), Case::Exact)).collect();
        if trusts.is_empty() {
            return;
        }
        let readings = Trust::readings(result);
        let (echoes, state) = (arguments.to_string().to_lowercase(), &mut *lock(&self.state));
        let given: Vec<String> = leaves(arguments).iter().map(|value| value.trim().to_lowercase()).collect();
        for trust in trusts {
            let found = readings
                .iter()
                .flat_map(|reading| trust.select(reading))
                .filter(|value| !value.is_object() && !value.is_array());
            for value in found.flat_map(leaves) {
                let lower = value.to_lowercase();
                let is_an_echo = given.contains(&lower) || (lower.len() > 4 && echoes.contains(&lower));
                if !is_an_echo && state.trusted.len() < MAX_REMEMBERED {
                    state
                        .trusted
                        .entry(evidence::digest(value.as_bytes()))
                        .or_default()
                        .insert(trust.label.clone());
                }
            }
        }
    }
}
