//! What a run has seen of its tool servers: their pins, the values that they vouch for, and each call.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use contract::{Case, Offering, Rulebook, Trust, Verbatim};
use policy::{ToolAsk, leaves, links};
use serde_json::{Value, json};

use super::awaited::Awaited;
use super::lists::Lists;
use super::message::Message;
use crate::sync::lock;

/// Past this many of a kind, no more are remembered.
const MAX_REMEMBERED: usize = 1 << 20;

pub(crate) struct Memory {
    /// The names of the contract's credentials.
    pub credentials: Arc<[String]>,
    /// The task of a guard's client.
    task: Option<Arc<str>>,
    common: Arc<Mutex<Common>>,
    state: Mutex<State>,
    pub(super) awaited: Awaited,
    pub(super) lists: Arc<Lists>,
}

/// What holds for all the runs of a guard's clients.
#[derive(Default)]
struct Common {
    trust: Vec<Trust>,
    limits_repeats: bool,
    /// The digest of each tool's first definition, by its path.
    pins: HashMap<String, String>,
    changed: HashSet<String>,
    /// For each of those that promises data, some that fits.
    blank_results: HashMap<String, Value>,
}

#[derive(Default)]
struct State {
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
        let (task, common, state, awaited, lists) = Default::default();
        let memory = Self { credentials, task, common, state, awaited, lists };
        memory.take_anew(rulebook);
        memory
    }

    /// The memory of one run of a guard's client, which shares only the servers' lists and pins.
    pub fn for_a_client(&self, task: &str) -> Self {
        let (credentials, common, lists) =
            (self.credentials.clone(), self.common.clone(), self.lists.clone());
        Self {
            credentials,
            task: Some(task.into()),
            common,
            state: Mutex::default(),
            awaited: Awaited::default(),
            lists,
        }
    }

    /// Goes by this rulebook from now on. Gives whether it trusts other fields than the last one did.
    pub fn take_anew(&self, rulebook: &Rulebook) -> bool {
        self.lists.await_for(rulebook);
        let common = &mut *lock(&self.common);
        common.limits_repeats = rulebook.limits.repeats.is_some();
        json!(std::mem::replace(&mut common.trust, rulebook.trust.clone())) != json!(common.trust)
    }

    pub fn forget_trusted_values(&self) {
        lock(&self.state).trusted.clear();
    }

    /// Counts the call, and gives what the policy must know of it.
    pub fn ask(&self, server: &str, message: &Message) -> ToolAsk {
        let mut ask = ToolAsk {
            server: server.to_owned(),
            offering: message.offering.clone(),
            mentions: message.mentions.clone(),
            task: self.task.clone(),
            ..ToolAsk::default()
        };
        if ask.offering.is_none() {
            return ask;
        }
        let values = leaves(&message.arguments);
        let (common, state) = (lock(&self.common), &mut *lock(&self.state));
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
        ask.has_changed = common.changed.contains(&ask.path().to_lowercase());
        ask.is_unlisted = !common.pins.contains_key(&ask.path());
        if common.limits_repeats {
            let call = format!("{} {}", ask.path(), digest_of(message.arguments.clone()));
            ask.repeats = state.calls.get(&call).copied().unwrap_or(0);
            if state.calls.len() < MAX_REMEMBERED {
                state.calls.insert(call, ask.repeats + 1);
            }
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
            &mut *lock(&self.common),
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
        lock(&self.common).blank_results.get(&Offering::Tool.path(server, name)).cloned()
    }

    /// A value that the call itself gave is only an echo, and is not trusted.
    pub(super) fn learn(&self, ask: &ToolAsk, arguments: &Value, result: &Value) {
        let common = lock(&self.common);
        let trusts: Vec<&Trust> =
            common.trust.iter().filter(|one| one.tool.matches(&ask.segments(), Case::Exact)).collect();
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
            let parts = |text: String| {
                if trust.takes_links { links(&text).map(str::to_owned).collect() } else { vec![text] }
            };
            for value in found.flat_map(leaves).flat_map(parts) {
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
