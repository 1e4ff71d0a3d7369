//! A request that waits for a person.
//!
//! Only [`ApprovalRequest`] is stored in a bundle. The other types carry a waiting request from the gateway
//! to the person who is asked.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::content::Content;
use super::headers::Headers;
use super::intent::Intent;

/// What the bundle holds of a request that waits for a person.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ApprovalRequest {
    pub id: String,
    pub host: String,
    /// The request's method.
    pub action: String,
    /// The request's URL.
    pub target: String,
    #[serde(flatten)]
    pub intent: Intent,
    pub headers: Headers,
    /// For a tool server, the whole message. The intent's body has only its arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<Content>,
    /// The SHA-256 of all that the approval is bound to.
    pub digest: String,
    /// Why it waits.
    pub reason: String,
    /// The `why` of the rule that made it wait.
    pub purpose: Option<String>,
    pub risk: Vec<String>,
    /// What the agent did just before.
    pub trace: Vec<String>,
    pub rollback: Option<String>,
    pub expires: Timestamp,
    /// Who may approve it, if the contract says.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<String>,
}

/// A request as its server would get it, which is what a person approves or reviews.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outgoing {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, Vec<u8>)>,
    #[serde(with = "in_base64")]
    pub body: Vec<u8>,
    /// The body without its content coding. It is empty if there is none to take off.
    #[serde(with = "in_base64")]
    pub unpacked: Vec<u8>,
    /// Whether the bundle has only the start of the body, or has masked some of it.
    pub is_partial: bool,
    pub trailers: Vec<(String, Vec<u8>)>,
    /// What it would do, in words.
    pub effects: Vec<String>,
}

/// All that a person is shown before they answer.
#[derive(Clone, Debug)]
pub struct Waiting {
    pub approval: ApprovalRequest,
    pub client: Client,
    pub request: Outgoing,
}

/// The program that sent a request which waits.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Client {
    /// Whether it is still connected.
    pub waits: bool,
    /// How long it has waited so far, or had waited when it left.
    pub waited: Duration,
    /// How long it will wait in all, if that is known.
    pub patience: Option<ClientTimeout>,
    /// The least time that is left until the run's time limit.
    pub run_left: Option<Duration>,
    /// Set if a retry has joined that differs from the request which is shown.
    pub renewed: Option<Renewed>,
}

/// In what a retry differs from the request that it has joined.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Renewed {
    Headers,
    /// It differs in a tool call's `id` or `_meta`.
    Call,
}

/// How long a client waits in all.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ClientTimeout {
    /// A header of its request says so.
    Stated(Duration),
    /// The same program left an earlier request after this long.
    Seen(Duration),
}

mod in_base64 {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
