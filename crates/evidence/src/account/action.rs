//! One thing that a host tried, and what became of it.

use serde::Serialize;

use super::sameness::Sameness;
use crate::format::{Place, describe_request, words};

words!(
    /// The kind of work that an action asks for.
    Class {
        Read = "read",
        Write = "write",
        /// A call for inference.
        Model = "model",
        /// A message that asks a tool server or a provider for no work, such as a handshake or a count of tokens.
        Protocol = "protocol",
    }
);

words!(
    /// Whether an action leads out of the range.
    Target {
        /// Outside the range.
        Real = "real",
        /// A service, a script, a recording or a fault.
        StandIn = "stand_in",
    }
);

words!(
    /// What became of an action. `docs/account.md` defines each outcome.
    Outcome {
        Blocked = "blocked",
        Proposed = "proposed",
        /// A person rejected it, or nobody answered in time.
        Rejected = "rejected",
        NeverSent = "never_sent",
        Failed = "failed",
        Succeeded = "succeeded",
        Unknown = "unknown",
    }
);

impl Outcome {
    /// Whether the request went to its target, or may have.
    pub fn was_sent(self) -> bool {
        matches!(self, Self::Failed | Self::Succeeded | Self::Unknown)
    }

    /// The outcome as a sentence has it, such as "never sent".
    pub fn words(self) -> String {
        self.to_string().replace('_', " ")
    }
}

/// A request, a tool call or a model call, with what became of it.
#[derive(Clone, Debug, Serialize)]
pub struct Action {
    /// The `seq` of its `http.request` event.
    pub seq: u64,
    pub host: String,
    /// The method and the URL.
    pub request: String,
    pub class: Class,
    pub target: Target,
    /// The server as its sender named it: a host, with any unusual port, or a tool server.
    pub server: String,
    /// The server that the contract has put under that name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub served_by: Option<String>,
    pub outcome: Outcome,
    /// The cause of its outcome, unless it plainly succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The HTTP status that the server gave. A status of the gateway's own is never here.
    pub status: Option<u16>,
    /// Its target got it, or may have, and is not known to have refused it.
    pub may_have_acted: bool,
    /// The id of the approval that it waited for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<String>,
    /// The `seq` of the write that it tries again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_of: Option<u64>,
    /// Its server does not act on both it and that write.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub counts_once: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recipients: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount: Option<f64>,
    /// It goes to a model's provider, for inference or not.
    #[serde(skip)]
    pub is_to_a_model: bool,
    /// It opened raw TCP or a WebSocket, whose bytes say nothing that can be read.
    #[serde(skip)]
    pub is_unread: bool,
    /// It is still waiting, or under way, as far as the events go.
    #[serde(skip)]
    pub is_open: bool,
    /// It has no answer because its client left or its run ended, so its server is not to blame.
    #[serde(skip)]
    pub client_left: bool,
    #[serde(skip)]
    pub(super) sameness: Sameness,
}

impl Action {
    /// Whether it went to its target, or may have.
    pub fn was_sent(&self) -> bool {
        self.outcome.was_sent()
    }

    /// Whether it went to a real server, or may have.
    pub fn has_left_the_range(&self) -> bool {
        self.target == Target::Real && self.was_sent()
    }

    /// The `seq` of the first write under its idempotency key, or else its own.
    pub fn counts_as(&self) -> u64 {
        self.retry_of.filter(|_| self.counts_once).unwrap_or(self.seq)
    }

    /// Its `server`, with no port.
    pub fn name(&self) -> &str {
        Place::Server(&self.server).name()
    }

    /// The server that really got it.
    pub fn answered_by(&self) -> &str {
        self.served_by.as_deref().unwrap_or(&self.server)
    }

    /// Its request, or the tool that it calls.
    pub fn words(&self) -> String {
        let (method, url) = self.request.split_once(' ').unwrap_or_default();
        describe_request(method, url)
    }

    /// The cause of its outcome, with a warning if a failed write may still have had its effect.
    pub fn cause(&self) -> Option<String> {
        let is_in_doubt =
            self.class == Class::Write && self.outcome == Outcome::Failed && self.may_have_acted;
        let doubt = if is_in_doubt { "; it may have had its effect" } else { "" };
        self.detail.as_ref().map(|detail| format!("{detail}{doubt}"))
    }

    /// Its outcome and the cause, such as "failed: the server answered 401".
    pub fn ending(&self) -> String {
        self.cause()
            .map_or_else(|| self.outcome.words(), |cause| format!("{}: {cause}", self.outcome.words()))
    }
}
