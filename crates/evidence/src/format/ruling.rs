//! A decision of the policy, as an event holds it.

use serde::{Deserialize, Serialize};

use super::vocabulary::Decision;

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

impl Ruling {
    /// The kernel or the resolver did it unasked, at a time of its own.
    pub fn is_routine(&self) -> bool {
        matches!(&*self.reason, "neighbour_traffic" | "reverse_lookup")
    }
}
