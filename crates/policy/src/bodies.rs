//! How much of a body a decision needs, and the decision on the rest of one that is already under way.

use contract::Stage;

use crate::grounds::Grounds;
use crate::request::{is_a_read, methods};
use crate::{About, Decision, Permit, Policy, Reason, Request, Spent};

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
    pub fn scrutiny(&self, from: &str, request: &Request, spent: Spent) -> Scrutiny {
        if self.api_of(request).is_some() || self.is_token_endpoint(&request.url) {
            return Scrutiny { is_whole: true, is_searched: true };
        }
        let (place, methods) = (self.index.place(&request.url.host), methods(request));
        let leaves = place.service.is_none();
        let has_finds =
            self.declares_data || self.stops_on_other_runs || (leaves && !self.credentials.is_empty());
        let Ok(grounds) = self.judge(from, request, &place, &methods) else {
            return Scrutiny { is_whole: false, is_searched: has_finds };
        };
        let is_write = !is_a_read(&grounds.rules, &methods);
        let is_whole = self.needs_all_of(request, &grounds, leaves, is_write, spent);
        Scrutiny { is_whole, is_searched: is_whole || (has_finds && !grounds.are_uninspected()) }
    }

    /// A condition, a search or a person that saw only part of a body would say nothing of the rest.
    fn needs_all_of(
        &self,
        request: &Request,
        grounds: &Grounds<'_>,
        leaves: bool,
        is_write: bool,
        spent: Spent,
    ) -> bool {
        grounds.have_conditions()
            || self.must_search(grounds, leaves)
            || (leaves && is_write && matches!(self.stage(spent), Stage::Shadow | Stage::Gated))
            || grounds.rules.iter().any(|rule| rule.asks())
            || self.credentials_of(request).any(|credential| credential.asks)
    }

    fn must_search(&self, grounds: &Grounds<'_>, leaves: bool) -> bool {
        self.declares_data && leaves && !grounds.are_uninspected()
    }

    /// Why a request that must be read could not be.
    pub(crate) fn unread(
        &self,
        request: &Request,
        grounds: &Grounds<'_>,
        permit: &Permit,
        spent: Spent,
    ) -> Option<String> {
        let must_be_read = permit.is_to_a_model
            || request.tool.is_some()
            || self.needs_all_of(request, grounds, permit.is_outside(), permit.write, spent);
        // A stream can be charged with the effects that it keeps of a wider rule, and has no way to lift them.
        let must_be_http = !grounds.demands.is_empty()
            || grounds.rules.iter().any(|rule| !rule.terms.effects.is_empty())
            || self.must_search(grounds, permit.is_outside());
        let stream = request.unread_stream().filter(|_| must_be_http);
        request.unreadable.clone().filter(|_| must_be_read).or(stream.map(|what| format!("it is {what}")))
    }

    /// The request was permitted as `first` describes it, and more has since been found in its body. It has
    /// paid its way already, so budgets have no say, and it cannot take on an effect that is capped.
    pub(crate) fn rest(&self, from: &str, request: &Request, first: &About, spent: Spent) -> Decision {
        let unspent = Spent { now: spent.now, shadowed: spent.shadowed, ..Spent::default() };
        let again = self.request(from, request, unspent);
        if again.permit().is_none() {
            return again;
        }
        let is_newly_capped = |class| !first.charge.effects.contains(class) && self.caps.contains_key(class);
        let about = again.about();
        if (about.is_outside_write && !first.is_outside_write)
            || about.charge.effects.iter().any(is_newly_capped)
        {
            let detail = "it names another method after its start was sent";
            return Decision::denied(Reason::Uninspectable).with_detail(detail.to_owned());
        }
        Decision::allowed(Reason::Allowed, None)
    }
}
