//! A decision of the policy, as an event holds it.

use serde::{Deserialize, Serialize};

use super::reason::ReasonKind;
use super::vocabulary::Decision;

/// What the policy decided of a look-up, a packet or a request, and why.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ruling {
    pub decision: Decision,
    /// The reason's code. [`Self::kind`] says what it means to a reader.
    pub reason: String,
    /// The label of the rule that decided, if one did.
    pub rule: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// Whether it makes the run fail.
    pub violation: bool,
    /// The narrowest entry under `allow` that would have allowed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<Fix>,
}

/// An entry under `allow` that would have let a denied request through.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fix {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    pub to: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub methods: Vec<String>,
    /// Whether it leads out of the range, which the stage must then allow too.
    pub outside: bool,
}

impl Ruling {
    /// The group that its reason belongs to.
    pub fn kind(&self) -> ReasonKind {
        ReasonKind::of(&self.reason)
    }

    /// Whether it is about traffic that a host's kernel or resolver sent without being asked to.
    pub fn is_routine(&self) -> bool {
        self.kind() == ReasonKind::Routine
    }
}
