//! A rule, and when one lies inside another.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::destination::Destination;
use super::effects::Terms;
use super::endpoint::{Endpoint, Scheme};
use super::network::Ports;
use super::path_pattern::{Case, PathPattern};

/// The methods that count as reads.
pub const READS: [&str; 3] = ["GET", "HEAD", "OPTIONS"];
/// Stands for a WebSocket upgrade among a rule's methods, since `GET` alone must stay read-only.
pub const WEBSOCKET: &str = "WEBSOCKET";

/// How the label starts of a rule that was added to a live run.
pub(crate) const ADDED: &str = "added ";

/// What a rule does with what it selects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    /// It lets the requests through. With `read`, they count as reads whatever their method.
    Allow { read: bool },
    /// It lets them through once a person has approved. `read` is as for `Allow`.
    Ask { read: bool },
    /// It denies them. With `expected`, a denial is recorded but is no violation.
    Deny { expected: bool },
    /// It denies them, and no rule is an exception to it. This is a forbidden surface.
    Forbid,
}

/// An entry of `allow`, `ask` or `deny`, or a scope that another section writes in the same way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rule {
    /// How decisions name the rule: its list, its place there and its `to`.
    pub label: String,
    /// Its line in the contract, or `None` for a rule that another section implies.
    pub line: Option<usize>,
    /// The reason that its writer gave.
    pub why: Option<String>,
    /// What it does with what it selects.
    pub effect: Effect,
    /// The hosts whose traffic it selects.
    pub from: BTreeSet<String>,
    /// The destinations that it selects.
    pub to: Destination,
    /// Its name was written with a final dot, by which its writer says that it is no typo.
    pub has_a_final_dot: bool,
    /// The schemes and ports on which it selects requests.
    pub endpoints: Vec<Endpoint>,
    /// The packets that it selects, between hosts.
    pub raw: Vec<Ports>,
    /// The paths that it selects.
    pub path: PathPattern,
    /// The methods that it selects, in capitals. `None` is every method.
    pub methods: Option<BTreeSet<String>>,
    /// Its conditions and effects.
    pub terms: Arc<Terms>,
}

impl Rule {
    /// What it selects, as its writer wrote that.
    pub fn selector(&self) -> &str {
        self.label.split_once(' ').map_or("", |(_, selector)| selector)
    }

    /// Whether a recorded decision's rule was an entry of `allow` or `ask`.
    pub fn is_the_label_of_a_grant(label: &str) -> bool {
        label.split_once('[').is_some_and(|(list, _)| ["allow", "ask"].contains(&list))
    }

    /// The `to` of a recorded decision's rule, if a person added that to the live run.
    pub fn added_in_mid_run(label: &str) -> Option<&str> {
        label.strip_prefix(ADDED)
    }

    /// Whether it lets something through, at once or after an approval.
    pub fn allows(&self) -> bool {
        matches!(self.effect, Effect::Allow { .. } | Effect::Ask { .. })
    }

    /// The outside port that it opens to raw TCP.
    pub fn stream_port(&self) -> Option<u16> {
        self.endpoints.iter().find(|one| one.scheme == Scheme::Tcp && self.allows()).map(|one| one.port)
    }

    /// Whether it selects requests on this port, with any scheme.
    pub fn has_port(&self, port: u16) -> bool {
        self.endpoints.iter().any(|endpoint| endpoint.port == port || endpoint.is_on_every_port())
    }

    /// Whether it selects requests with this scheme on this port.
    pub fn has_endpoint(&self, endpoint: Endpoint) -> bool {
        // A denial that names a port and no scheme is read as one of HTTP, and is meant for all that is there.
        let is_other = endpoint.scheme.is_mail() || endpoint.scheme == Scheme::Ssh;
        let shuts_the_port =
            |own: &Endpoint| !self.allows() && own.scheme.is_web() && own.port == endpoint.port;
        self.endpoints.iter().any(|own| own.contains(endpoint) || (is_other && shuts_the_port(own)))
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

    /// Whether it stands under `ask`.
    pub fn asks(&self) -> bool {
        matches!(self.effect, Effect::Ask { .. })
    }

    /// Whether its `access: read` covers the method. One that exists to change things is covered only if
    /// the rule lists it.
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

    /// Whether it follows from another section, such as `model`, and so holds in every stage.
    pub fn is_implied(&self) -> bool {
        self.line.is_none()
    }

    /// Whether this rule selects everything that `inner` selects.
    pub fn contains(&self, inner: &Self, case: Case) -> bool {
        inner.from.is_subset(&self.from)
            && self.to.contains(&inner.to)
            && self.contains_requests_of(inner, case)
    }

    /// Whether it selects all that `inner` does, given a source and a destination that both select.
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
