//! Whether what was found in a request or a name may go where that goes.

use contract::{Case, DataClass, Rule, Url, UrlHost};

use crate::credentials::leads_to;
use crate::readings::readings;
use crate::{Decision, Policy, Reason};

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

fn covers(rule: &Rule, url: &Url) -> bool {
    let on_path = || {
        readings(url.path()).is_some_and(|all| all.iter().all(|path| rule.path.matches(path, Case::Exact)))
    };
    leads_to(rule, &url.host) && rule.endpoints.contains(&url.endpoint) && (rule.path.is_any() || on_path())
}

fn out_of_scope(class: &DataClass) -> Decision {
    Decision::denied(Reason::DataOutOfScope)
        .with_detail(format!("it holds data of the class `{}`", class.name))
}

impl Policy {
    /// Under production's name a service is held to production's terms, so that a closed run rehearses them.
    pub(crate) fn misplaced_data(&self, found: &Found, url: &Url) -> Option<Decision> {
        let is_own = matches!(&url.host, UrlHost::Name(name) if name.is_of_the_range())
            && self.index.place(&url.host).service.is_some();
        let may_go = |class: &&DataClass| match self.provider_at(&url.host) {
            Some(_) => class.may_go_to_model,
            None => is_own || class.may_go_to.iter().any(|rule| covers(rule, url)),
        };
        found.data.iter().filter_map(|at| self.data.get(*at)).find(|class| !may_go(class)).map(out_of_scope)
    }

    /// A name goes to no server of the contract's choosing, so nothing may be in it.
    pub(crate) fn leaking_name(&self, found: &Found) -> Decision {
        let data = || found.data.first().and_then(|at| self.data.get(*at)).map(out_of_scope);
        found.misuse().or_else(data).unwrap_or_else(|| Decision::denied(Reason::CredentialOutOfScope))
    }

    /// Whether the evidence leaves this server's responses out.
    pub fn withholds_responses_of(&self, url: &Url) -> bool {
        let from_there = |rule: &Rule| {
            leads_to(rule, &url.host)
                && (covers(rule, url) || readings(url.path()).is_none() || rule.path.is_any())
        };
        self.data.iter().flat_map(|class| &class.comes_from).any(from_there)
    }

    /// Whether a call to the model must be searched too.
    pub fn keeps_data_from_model(&self) -> bool {
        self.data.iter().any(|class| !class.may_go_to_model)
    }
}
