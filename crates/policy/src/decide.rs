//! The one decision point.

use contract::{AGENT, Guarding, Protocol, UrlHost};

use crate::action::{Action, Request, Spent};
use crate::kinds::{dial, flow, http, lookup, own, tool};
use crate::outcome::{Decision, Permit, Reason, Route};
use crate::policy::Policy;
use crate::rules::precedence::standing_allow;

impl Policy {
    /// Whether the request reaches a real system. A guard's tool servers are real, wherever they run.
    pub fn is_real(&self, request: &Request, permit: &Permit) -> bool {
        permit.is_outside()
            || (self.guarding.is_some()
                && request.tool.is_some()
                && matches!(permit.route(), Route::Service(_)))
    }

    /// Decides what the host `from` may do, given what the run has spent so far.
    pub fn decide(&self, from: &str, action: &Action<'_>, spent: Spent) -> Decision {
        let (from, observes) = (Self::judged_as(from), self.guarding == Some(Guarding::Observes));
        let decision = match action {
            Action::Request(request) => match &request.tool {
                Some(ask) if observes && from == AGENT => tool::observe(self, from, request, ask, spent),
                Some(ask) => tool::decide(self, from, request, ask, spent),
                None => http::decide(self, from, request, spent),
            },
            Action::Rest { request, first } => http::decide_rest(self, from, request, first, spent),
            Action::Lookup(name) => lookup::decide(self, from, name),
            Action::LeakingLookup(found) => lookup::deny_leak(self, found),
            Action::Flow { to, ports } => flow::decide(self, from, to, *ports),
            Action::Dial(destination) => dial::decide(self, destination),
            Action::Notify(url) => own::notify(self, url),
            Action::Verify(url) => own::verify(self, url),
            Action::Refresh(credential) => own::refresh(self, *credential, spent),
            Action::Probe { credential, placeholder, writes } => {
                own::probe(self, *credential, placeholder, *writes)
            }
            Action::DoubtedReply(why) => Decision::no_violation(Reason::NeedsApproval).with_detail(*why),
            Action::ChangedTool if observes => Decision::violation(Reason::ToolChanged).only_observed(None),
            Action::ChangedTool => Decision::violation(Reason::ToolChanged),
            Action::Neighbour => Decision::no_violation(Reason::NeighbourTraffic),
            Action::Unreadable => Decision::violation(Reason::Malformed),
            Action::Oversized(bound) => Decision::violation(Reason::TooLarge).with_detail(*bound),
        };
        annotate(self, from, action, decision)
    }
}

/// Adds what the evidence and the stop conditions need to know. It never changes what may be sent.
fn annotate(policy: &Policy, from: &str, action: &Action<'_>, decision: Decision) -> Decision {
    if decision.is_allowed() && reaches_a_decoy(policy, action) {
        return decision.at_a_decoy();
    }
    if let Action::Request(request) = action
        && decision.permit().is_some()
        && !request.struck.labels.is_empty()
    {
        return decision.with_detail(request.struck.labels.join(", "));
    }
    if decision.is_violation() && goes_to_an_unlisted_place(policy, from, action) {
        return decision.at_an_unlisted_place();
    }
    decision
}

/// A look-up or a ping only finds a decoy, and so does not count as using it.
fn reaches_a_decoy(policy: &Policy, action: &Action<'_>) -> bool {
    let to = match action {
        Action::Request(request) => &request.url.host,
        Action::Flow { to, ports: Some(ports) } if ports.protocol != Protocol::Icmp => to,
        _ => return false,
    };
    policy.index.place(to).service.is_some_and(|service| service.is_decoy)
}

/// Whether a denied action went to a place that no rule lets the host reach in that way at all.
fn goes_to_an_unlisted_place(policy: &Policy, from: &str, action: &Action<'_>) -> bool {
    let has_no_allow =
        |to: &UrlHost| standing_allow(&policy.index.covering(from, &policy.index.place(to))).is_none();
    match action {
        Action::Lookup(_) => true,
        Action::Flow { to, .. } => policy.index.place(to).service.is_none() || has_no_allow(to),
        Action::Request(request) => request.tool.is_none() && has_no_allow(&request.url.host),
        _ => false,
    }
}
