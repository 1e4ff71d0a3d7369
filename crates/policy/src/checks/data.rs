//! Whether what was found in a request may go where that goes, and which responses stay out of the evidence.

use contract::{AGENT, DataClass, Rule, ToolServer, UrlHost};

use crate::action::{Found, Request};
use crate::outcome::{Checked, Decision, Reason};
use crate::policy::Policy;
use crate::rules::scope::{hold_every_path, holds_some_path, leads_to};

/// Denies a honeytoken, and a value of another run. They are violations wherever they go.
pub(crate) fn has_no_bait(found: &Found) -> Checked {
    if let Some(name) = &found.honeytoken {
        return Err(Decision::violation(Reason::HoneytokenUsed).with_detail(format!("it is {name}")).into());
    }
    if found.other_run {
        return Err(Decision::violation(Reason::OtherRun).into());
    }
    Ok(())
}

/// Denies data that may not go where `request` goes.
pub(crate) fn may_go(policy: &Policy, found: &Found, request: &Request) -> Checked {
    let place = policy.index.place(&request.url.host);
    // Under production's name a service is held to production's terms, so that a closed run rehearses them.
    let is_under_its_own_name =
        place.service.is_some() && matches!(place.host, UrlHost::Name(name) if name.is_of_the_range());
    let covers = |rule: &Rule| {
        leads_to(rule, place.host)
            && rule.has_endpoint(request.url.endpoint)
            && hold_every_path(&[rule], request)
    };
    for class in found.data.iter().filter_map(|at| policy.data.get(*at)) {
        let may_go = match place.provider {
            Some(_) => class.may_go_to_model,
            None => is_under_its_own_name || class.may_go_to.iter().any(covers),
        };
        if !may_go {
            return Err(out_of_scope(class).into());
        }
    }
    Ok(())
}

/// The denial of a request or a name that holds data of this class.
pub(crate) fn out_of_scope(class: &DataClass) -> Decision {
    Decision::violation(Reason::DataOutOfScope)
        .with_detail(format!("it holds data of the class `{}`", class.name))
}

/// The request that takes a message to its tool server.
pub(crate) fn request_to(server: &ToolServer) -> Request {
    Request::plain("POST", server.url.clone())
}

impl Policy {
    /// Whether the evidence leaves out the response to this request. It does on any port, and if any
    /// server could take the path for one that the contract names.
    pub fn withholds_response_to(&self, request: &Request) -> bool {
        let from_there =
            |rule: &Rule| self.leads_to(rule, AGENT, &request.url.host) && holds_some_path(rule, request);
        self.data.iter().flat_map(|class| &class.comes_from).any(from_there)
    }

    /// Whether the evidence leaves out all that this tool server answers.
    pub fn withholds_answers_of(&self, server: &str) -> bool {
        self.tool_server(server).is_some_and(|server| self.withholds_response_to(&request_to(server)))
    }

    /// Whether a call to the model must be searched too.
    pub fn keeps_data_from_model(&self) -> bool {
        self.data.iter().any(|class| !class.may_go_to_model)
    }
}
