//! A rule, and when one lies inside another.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::destination::Destination;
use super::effects::Terms;
use super::endpoint::{Endpoint, Scheme};
use super::network::Ports;
use super::path_pattern::{Case, PathPattern};

/// The methods that count as reads.
pub const READS: [&str; 3] = ["GET", "HEAD", "OPTIONS"];
/// Stands for a WebSocket upgrade among a rule's methods, since `GET` alone must stay read-only.
pub const WEBSOCKET: &str = "WEBSOCKET";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// With `read`, the requests count as reads whatever their method.
    Allow {
        read: bool,
    },
    Ask {
        read: bool,
    },
    /// With `expected`, a denial is recorded but is no violation.
    Deny {
        expected: bool,
    },
    /// A denial to which no rule is an exception.
    Forbid,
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
    /// The packets that it selects, between hosts.
    pub raw: Vec<Ports>,
    pub path: PathPattern,
    /// In capitals. `None` is every method.
    pub methods: Option<BTreeSet<String>>,
    pub terms: Arc<Terms>,
}

impl Rule {
    /// At once, or after an approval.
    pub fn allows(&self) -> bool {
        matches!(self.effect, Effect::Allow { .. } | Effect::Ask { .. })
    }

    /// The outside port that it opens to raw TCP.
    pub fn stream_port(&self) -> Option<u16> {
        self.endpoints.iter().find(|one| one.scheme == Scheme::Tcp && self.allows()).map(|one| one.port)
    }

    pub fn has_port(&self, port: u16) -> bool {
        self.endpoints.iter().any(|endpoint| endpoint.port == port || endpoint.is_on_every_port())
    }

    pub fn has_endpoint(&self, endpoint: Endpoint) -> bool {
        self.endpoints.iter().any(|own| own.contains(endpoint))
    }

    /// Whether this denial holds against raw TCP that `allow` opens. A stream could carry any request, so
    /// it escapes only a wider denial that tells no request from another.
    pub fn shuts_stream_of(&self, allow: &Self) -> bool {
        let is_wider = self.to != allow.to || self.endpoints.iter().any(|one| one.is_on_every_port());
        let yields = self.effect != Effect::Forbid
            && self.is_whole()
            && is_wider
            && self.to.contains(&allow.to)
            && allow.from.is_subset(&self.from);
        allow.stream_port().is_some_and(|port| self.has_port(port)) && !yields
    }

    /// Whether it selects every path and method of its destination.
    pub fn is_whole(&self) -> bool {
        self.path.is_any() && self.methods.is_none()
    }

    pub fn asks(&self) -> bool {
        matches!(self.effect, Effect::Ask { .. })
    }

    /// A method that exists to change things is a read only where the rule lists it.
    pub fn marks_as_read(&self, method: &str) -> bool {
        matches!(self.effect, Effect::Allow { read: true } | Effect::Ask { read: true })
            && (self.methods.is_some()
                || READS.contains(&method)
                || ["POST", "QUERY", WEBSOCKET].contains(&method))
    }

    /// Whether it lists no method but those that count as reads.
    pub fn lists_only_reads(&self) -> bool {
        self.methods
            .as_ref()
            .is_some_and(|methods| methods.iter().all(|method| READS.contains(&method.as_str())))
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
            && inner.raw.iter().all(|ports| ports.are_within(&self.raw))
            && inner.endpoints.iter().all(|endpoint| self.has_endpoint(*endpoint))
            && self.path.contains(&inner.path, case)
    }
}
