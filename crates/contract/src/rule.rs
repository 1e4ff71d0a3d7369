//! A rule, and when one lies inside another.

use std::collections::BTreeSet;

use crate::path::{Case, PathPattern};
use crate::target::{Destination, Endpoint};

/// Stands for a WebSocket upgrade among a rule's methods, since `GET` alone must stay read-only.
pub const WEBSOCKET: &str = "WEBSOCKET";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// With `read`, the requests count as reads whatever their method.
    Allow { read: bool },
    /// With `expected`, a denial is recorded but is no violation.
    Deny { expected: bool },
}

#[derive(Clone, Debug)]
pub struct Rule {
    /// How decisions name the rule: its list, its place there and its `to`.
    pub label: String,
    /// `None` for a rule that another section implies.
    pub line: Option<usize>,
    pub why: Option<String>,
    pub effect: Effect,
    pub from: BTreeSet<String>,
    pub to: Destination,
    pub endpoints: Vec<Endpoint>,
    pub path: PathPattern,
    /// In capitals. `None` is every method.
    pub methods: Option<BTreeSet<String>>,
}

impl Rule {
    pub fn allows(&self) -> bool {
        matches!(self.effect, Effect::Allow { .. })
    }

    /// It follows from `model` or a credential, and holds in every stage.
    pub fn is_implied(&self) -> bool {
        self.line.is_none()
    }

    /// Whether this rule selects everything that `inner` selects.
    pub fn contains(&self, inner: &Self, case: Case) -> bool {
        inner.from.is_subset(&self.from)
            && self.to.contains(&inner.to)
            && self.contains_requests_of(inner, case)
    }

    /// The same as [`Self::contains`], between a source and a destination that both rules select.
    pub fn contains_requests_of(&self, inner: &Self, case: Case) -> bool {
        let methods = match (&self.methods, &inner.methods) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(outer), Some(inner)) => inner.is_subset(outer),
        };
        methods
            && inner.endpoints.iter().all(|endpoint| self.endpoints.contains(endpoint))
            && self.path.contains(&inner.path, case)
    }
}
