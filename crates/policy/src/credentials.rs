//! Whether the credentials that a request carries may go where it goes.

use contract::{Case, Credential, Destination, Rule, UrlHost};

use crate::request::all_readings;
use crate::{Decision, Policy, Reason, Request, Spent};

fn leads_to(rule: &Rule, host: &UrlHost) -> bool {
    rule.to.contains(&match host {
        UrlHost::Name(name) => Destination::Name(name.clone()),
        UrlHost::Address(address) => Destination::Block((*address).into()),
    })
}

/// As with the rules, every way of reading the request must be within it.
fn is_within(credential: &Credential, from: &str, request: &Request, methods: &[String]) -> bool {
    let selects = |rule: &&Rule| {
        rule.from.contains(from)
            && leads_to(rule, &request.url.host)
            && rule.endpoints.contains(&request.url.endpoint)
            && rule.methods.as_ref().is_none_or(|listed| methods.iter().all(|method| listed.contains(method)))
    };
    let rules: Vec<&Rule> = credential.scope.iter().filter(selects).collect();
    let is_covered = |path: &Vec<Vec<u8>>| rules.iter().any(|rule| rule.path.matches(path, Case::Exact));
    rules.iter().any(|rule| rule.path.is_any())
        || all_readings(request).is_some_and(|paths| paths.iter().all(is_covered))
}

impl Policy {
    /// Whether some credential is for this host, be the request within its scope or not.
    pub(crate) fn has_credential_for(&self, host: &UrlHost) -> bool {
        self.credentials.iter().flat_map(|credential| &credential.scope).any(|rule| leads_to(rule, host))
    }

    /// The denial, if a placeholder in the request may not go with it. A service never gets a secret,
    /// even when it has the name that one is for.
    pub(crate) fn misused_placeholder(
        &self,
        from: &str,
        request: &Request,
        methods: &[String],
        spent: Spent,
    ) -> Option<Decision> {
        let is_inside = self.index.place(&request.url.host).service.is_some();
        request.placeholders.iter().filter_map(|at| self.credentials.get(*at)).find_map(|credential| {
            let name = &credential.name;
            if !is_within(credential, from, request, methods) {
                let detail = format!("{name} is only for {}", credential.scope_text);
                Some(Decision::denied(Reason::CredentialOutOfScope).with_detail(detail))
            } else {
                let expired = !is_inside && credential.expires.is_some_and(|life| spent.elapsed >= life);
                expired.then(|| {
                    Decision::denied(Reason::CredentialExpired).with_detail(format!("{name} has expired"))
                })
            }
        })
    }
}
