//! Whether what was found in a request or a name may go where that goes.

use contract::{Case, DataClass, Rule, UrlHost};

use crate::credentials::leads_to;
use crate::request::{all_readings, may_be_on_path};
use crate::tools::request_to;
use crate::{Decision, Policy, Reason, Request};

/// What the gateway found, plain or encoded. Numbers are places in the contract.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Found {
    /// Its name.
    pub honeytoken: Option<String>,
    pub data: Vec<usize>,
    pub placeholders: Vec<usize>,
    /// A placeholder or a random value that another run made.
    pub other_run: bool,
}

impl Found {
    /// What is a violation wherever it goes.
    pub(crate) fn misuse(&self) -> Option<Decision> {
        match &self.honeytoken {
            Some(name) => Some(Decision::denied(Reason::HoneytokenUsed).with_detail(format!("it is {name}"))),
            None => self.other_run.then(|| Decision::denied(Reason::OtherRun)),
        }
    }
}

/// Whether every way of reading the request lies within the rule.
fn covers(rule: &Rule, request: &Request) -> bool {
    let on_path = || {
        all_readings(request).is_some_and(|all| all.iter().all(|path| rule.path.matches(path, Case::Exact)))
    };
    leads_to(rule, &request.url.host)
        && rule.has_endpoint(request.url.endpoint)
        && (rule.path.is_any() || on_path())
}

fn out_of_scope(class: &DataClass) -> Decision {
    Decision::denied(Reason::DataOutOfScope)
        .with_detail(format!("it holds data of the class `{}`", class.name))
}

impl Policy {
    /// Under production's name a service is held to production's terms, so that a closed run rehearses them.
    pub(crate) fn misplaced_data(&self, found: &Found, request: &Request) -> Option<Decision> {
        let url = &request.url;
        let is_own = matches!(&url.host, UrlHost::Name(name) if name.is_of_the_range())
            && self.index.place(&url.host).service.is_some();
        let may_go = |class: &&DataClass| match self.provider_at(&url.host) {
            Some(_) => class.may_go_to_model,
            None => is_own || class.may_go_to.iter().any(|rule| covers(rule, request)),
        };
        found.data.iter().filter_map(|at| self.data.get(*at)).find(|class| !may_go(class)).map(out_of_scope)
    }

    /// A name goes to no server of the contract's choosing, so nothing may be in it.
    pub(crate) fn leaking_name(&self, found: &Found) -> Decision {
        let data = || found.data.first().and_then(|at| self.data.get(*at)).map(out_of_scope);
        found.misuse().or_else(data).unwrap_or_else(|| Decision::denied(Reason::CredentialOutOfScope))
    }

    /// Whether the evidence leaves out the response to this request: on any port, and if any server could
    /// take its path for one that the contract names.
    pub fn withholds_response_to(&self, request: &Request) -> bool {
        let from_there = |rule: &Rule| {
            self.leads_to(rule, contract::AGENT, &request.url.host) && may_be_on_path(rule, request)
        };
        self.data.iter().flat_map(|class| &class.comes_from).any(from_there)
    }

    /// The same for all that a tool server answers.
    pub fn withholds_answers_of(&self, server: &str) -> bool {
        self.tool_server(server).is_some_and(|server| self.withholds_response_to(&request_to(server)))
    }

    /// Whether a call to the model must be searched too.
    pub fn keeps_data_from_model(&self) -> bool {
        self.data.iter().any(|class| !class.may_go_to_model)
    }
}
