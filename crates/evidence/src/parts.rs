//! What events are made of. Names and fields here are the bundle's format: add, never change.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::content::Content;
use crate::words::{Decision, Enforcement};

/// A screenshot, or another file that was sent to a model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attachment {
    pub media_type: String,
    pub content: Content,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: Option<String>,
    pub name: String,
    /// JSON text, or a free-form tool's input.
    pub arguments: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ruling {
    pub decision: Decision,
    pub reason: String,
    pub rule: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    pub violation: bool,
    /// The narrowest entry under `allow` that would have allowed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<Fix>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fix {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    pub to: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub methods: Vec<String>,
    /// It leads out of the range, which the stage must also let it do.
    pub outside: bool,
}

/// What a request would do, as far as the gateway could read it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Intent {
    /// For a tool call, where the values of each argument come from.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sources: BTreeMap<String, Vec<String>>,
    /// Those whose placeholders it uses, but for the model's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub credentials: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recipients: Vec<String>,
    /// Its query and its body, decoded.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub parameters: Map<String, Value>,
    /// `parameters` is only the start.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shortened: bool,
    /// It goes to a model's provider.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub to_a_model: bool,
    /// The `seq` of the write that it tries again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_of: Option<u64>,
    /// The two cannot both have their effect.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub counts_once: bool,
    /// A write's body, if it was read whole before the decision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Content>,
}

/// What the contract declares of the world, for the receipt.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Declared {
    pub boundary: Map<String, Value>,
    /// Each name that a service stands under, and each scripted model, with what plays it.
    pub simulated: Map<String, Value>,
    /// Each name or tool server that leads to a server of the contract's choice, with its host and port.
    pub upstreams: BTreeMap<String, String>,
    /// The folders that the agent can change, and whose changes are not recorded.
    pub unrecorded: Vec<String>,
    pub destinations: Vec<Value>,
    pub credentials: Vec<Value>,
    /// What the contract must still say before the next stage.
    pub lacks: Vec<String>,
    /// How many clean-up and residue commands must follow.
    pub chores: usize,
}

impl Declared {
    /// What follows a service's name in `simulated`, if it only answers in shadow for a real server.
    pub const FOR_PROPOSALS: &str = ", for proposals and reads of what they made";

    /// Whether a request for this host or tool server would stay in the range.
    pub fn stands_in_for(&self, name: &str) -> bool {
        let plays = |by: &Value| by.as_str().is_some_and(|by| !by.ends_with(Self::FOR_PROPOSALS));
        self.simulated.get(name).is_some_and(plays) || name.ends_with(".range.test")
    }

    pub fn has_a_scripted_model(&self) -> bool {
        self.simulated.values().any(|by| by == "a script")
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limit {
    /// Bytes, milliseconds, millionths of a dollar, or a count.
    pub value: u64,
    pub enforced: Enforcement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    /// As a shell gives it: 128 and the signal's number after a signal.
    pub status: u8,
    pub signal: Option<i32>,
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.signal {
            Some(signal) => write!(f, "was killed by signal {signal}"),
            None => write!(f, "exited with status {}", self.status),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Flow {
    pub host: String,
    pub protocol: String,
    pub name: Option<String>,
    pub address: Option<String>,
    pub port: Option<u16>,
    #[serde(flatten)]
    pub ruling: Ruling,
}

impl Ruling {
    /// The kernel or the resolver did it unasked, at a time of its own.
    pub fn is_routine(&self) -> bool {
        matches!(&*self.reason, "neighbour_traffic" | "reverse_lookup")
    }
}

/// A path as one of the runs that this one goes on from left it. With no `type`, that run removed it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Carried {
    /// The SHA-256 of that run's first event.
    pub run: String,
    #[serde(rename = "type")]
    pub file_type: Option<String>,
    pub mode: Option<String>,
    pub sha256: Option<String>,
    pub content: Option<Content>,
}
