//! How much of a body a decision needs, and whether the gateway could read that much.

use contract::{AGENT, Stage, StepKind};

use crate::action::{Request, Spent};
use crate::outcome::{Checked, Decision, Permit, Reason};
use crate::policy::Policy;
use crate::rules::grounds::Grounds;
use crate::rules::select::select;

/// What the gateway must do with a request's body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scrutiny {
    /// It can be decided only once it has been read whole. Any other may be of any size, in any encoding,
    /// and as slow as it likes.
    pub is_whole: bool,
    /// It is searched for data, honeytokens and placeholders.
    pub is_searched: bool,
}

impl Policy {
    /// What the gateway must do with the body of a request whose head this is, before it asks for a decision.
    pub fn scrutiny(&self, from: &str, request: &Request, spent: Spent) -> Scrutiny {
        if self.route_to_model(request).is_some() || self.is_token_endpoint(&request.url) {
            return Scrutiny { is_whole: true, is_searched: true };
        }
        let (place, methods) = (self.index.place(&request.url.host), request.methods());
        let leaves = place.service.is_none();
        let could_find =
            self.declares_data || self.stops_on_other_runs || (leaves && !self.credentials.is_empty());
        let Ok(grounds) = select(&self.index, from, &place, request, &methods) else {
            return Scrutiny { is_whole: false, is_searched: could_find };
        };
        let is_whole = needs_all_of(self, request, &grounds, leaves, !grounds.is_a_read(&methods), spent);
        Scrutiny { is_whole, is_searched: is_whole || (could_find && !grounds.are_uninspected()) }
    }
}

/// Denies a request that must be read and could not be.
pub(crate) fn was_read(
    policy: &Policy,
    request: &Request,
    grounds: &Grounds<'_>,
    permit: &Permit,
    spent: Spent,
) -> Checked {
    let must_be_read = permit.is_to_a_model
        || request.tool.is_some()
        || needs_all_of(policy, request, grounds, permit.is_outside(), permit.write, spent);
    // Only a rule's own effects count here. A stream is charged with those that it keeps of a wider rule,
    // and has no way to lift them.
    let must_be_http = !grounds.demands.is_empty()
        || grounds.rules.iter().any(|rule| !rule.terms.effects.is_empty())
        || must_search(policy, grounds, permit.is_outside());
    let why = match (&request.unreadable, request.unread_stream()) {
        (Some(why), _) if must_be_read => why.clone(),
        (_, Some(stream)) if must_be_http => format!("it is {stream}"),
        _ => return Ok(()),
    };
    Err(Decision::violation(Reason::Uninspectable).with_detail(why).into())
}

/// A condition, a search or a person that saw only part of a body would say nothing of the rest.
fn needs_all_of(
    policy: &Policy,
    request: &Request,
    grounds: &Grounds<'_>,
    leaves: bool,
    is_write: bool,
    spent: Spent,
) -> bool {
    grounds.have_conditions()
        || must_search(policy, grounds, leaves)
        || (leaves && is_write && matches!(policy.stage(spent), Stage::Shadow | Stage::Gated))
        || (leaves && is_write && policy.is_monitored(AGENT, StepKind::Write))
        || grounds.rules.iter().any(|rule| rule.asks())
        || policy.credentials_of(request).any(|credential| credential.asks)
}

fn must_search(policy: &Policy, grounds: &Grounds<'_>, leaves: bool) -> bool {
    policy.declares_data && leaves && !grounds.are_uninspected()
}
