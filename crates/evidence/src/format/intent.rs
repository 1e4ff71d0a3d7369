//! What the gateway read of a request before the policy judged it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::content::Content;

/// What a request would do, as far as the gateway could read it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Intent {
    /// For a tool call, where the values of each argument come from.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sources: BTreeMap<String, Vec<String>>,
    /// The credentials whose placeholders it uses. The model's credential is left out.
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
    /// Whether `parameters` holds only the start of them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shortened: bool,
    /// It goes to a model's provider.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub to_a_model: bool,
    /// The `seq` of the write that it tries again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_of: Option<u64>,
    /// Whether the server will act on only one of it and the write that it tries again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub counts_once: bool,
    /// A write's body, if it was read whole before the decision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Content>,
}
