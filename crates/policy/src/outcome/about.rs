//! What a decision says of the request itself.

use contract::{Condition, EffectClass};

use crate::fields::Fields;

/// What an approver, a reviewer and the counters need to know of a request.
#[derive(Clone, Debug, Default)]
pub struct About {
    /// What it counts against.
    pub charge: Charge,
    /// The `why` of its rule.
    pub why: Option<String>,
    /// The `rollback` of its rule.
    pub rollback: Option<String>,
    /// It would leave the range, as a write.
    pub is_outside_write: bool,
    /// The names of the credentials that it carries.
    pub credentials: Vec<String>,
    /// What its response must hold for it to have succeeded.
    pub success: Success,
    /// The header by which its server is known to tell a retry from a new request.
    pub idempotency: Option<String>,
}

/// What a request does to the world, and so counts against.
#[derive(Clone, Debug, Default)]
pub struct Charge {
    /// Its classes of effect, each once.
    pub effects: Vec<EffectClass>,
    /// Its amount, in the API's own unit, if it has an effect and states a valid one.
    pub amount: Option<f64>,
    /// Everyone whom it would contact, in lower case.
    pub recipients: Vec<String>,
    /// It is mail, and no rule says `contact`. So it may go to anyone while the contract has no `testers`.
    pub(crate) only_implies_contact: bool,
}

/// The conditions under `succeeds` that hold for one request.
#[derive(Clone, Debug, Default)]
pub struct Success(Vec<Condition>);

impl Success {
    pub(crate) fn new(conditions: &[&Condition]) -> Self {
        Self(conditions.iter().copied().filter(|one| !one.asks_nothing()).cloned().collect())
    }

    /// Whether the rules say anything of a good response.
    pub fn is_stated(&self) -> bool {
        !self.0.is_empty()
    }

    /// Why a response with these fields shows a failure, if it does.
    pub fn unmet(&self, response: &Fields) -> Option<String> {
        self.0.iter().find_map(|condition| response.why_unmet(condition))
    }
}
