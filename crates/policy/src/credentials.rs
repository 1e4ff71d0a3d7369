//! Whether the credentials that a request carries may go where it goes.

use contract::{Case, Credential, Destination, Rule, Url, UrlHost};

use crate::request::all_readings;
use crate::{Decision, Permit, Policy, Reason, Request, Route, Spent};

pub(crate) fn leads_to(rule: &Rule, host: &UrlHost) -> bool {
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

fn refreshes_at(credential: &Credential, url: &Url) -> bool {
    let is_same = |own: &Url| (&own.host, own.endpoint, own.path()) == (&url.host, url.endpoint, url.path());
    credential.oauth().is_some_and(|oauth| is_same(&oauth.token_url))
}

fn has_expired(credential: &Credential, spent: Spent) -> Option<Decision> {
    let detail = || format!("{} has expired", credential.name);
    let expired = credential.expires.is_some_and(|life| spent.elapsed >= life);
    expired.then(|| Decision::denied(Reason::CredentialExpired).with_detail(detail()))
}

impl Policy {
    /// Whether the gateway answers for this URL, as the token endpoint of a credential.
    pub fn is_token_endpoint(&self, url: &Url) -> bool {
        self.credentials.iter().any(|credential| refreshes_at(credential, url))
            && self.index.place(&url.host).service.is_none()
    }

    /// A host's request for a new access token. Nothing of it leaves, and no other grant is served.
    pub(crate) fn token_request(&self, from: &str, request: &Request, rule: &Rule, spent: Spent) -> Decision {
        let offered = request.refreshes.and_then(|at| Some((at, self.credentials.get(at)?)));
        let is_held = |(_, credential): &(usize, &Credential)| {
            refreshes_at(credential, &request.url) && credential.holders.iter().any(|holder| holder == from)
        };
        match offered.filter(is_held) {
            _ if spent.stopped => Decision::excused(Reason::RunStopped),
            None => Decision::denied(Reason::ForeignCredential)
                .with_detail("only the run's own refresh token is taken here".to_owned()),
            Some((at, credential)) => has_expired(credential, spent).unwrap_or_else(|| {
                Decision::permitted(Some(rule), Permit::own(request.url.clone(), Route::Token(at)))
            }),
        }
    }

    /// The gateway's own request to a token endpoint.
    pub(crate) fn refresh(&self, at: usize, spent: Spent) -> Decision {
        let credential =
            self.credentials.get(at).filter(|credential| self.stage.is_live() || credential.is_the_models);
        match credential.and_then(Credential::oauth) {
            _ if spent.stopped => Decision::excused(Reason::RunStopped),
            None => Decision::excused(Reason::NoRule),
            Some(oauth) => Decision::permitted(
                None,
                Permit::own(oauth.token_url.clone(), self.way_out(&oauth.token_url)),
            ),
        }
    }

    /// Whether the credential at this place in the contract is for the host.
    pub fn credential_is_for(&self, at: usize, host: &UrlHost) -> bool {
        self.credentials.get(at).is_some_and(|one| one.scope.iter().any(|rule| leads_to(rule, host)))
    }

    /// Whether some credential is for this host, be the request within its scope or not.
    pub(crate) fn has_credential_for(&self, host: &UrlHost) -> bool {
        (0..self.credentials.len()).any(|at| self.credential_is_for(at, host))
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
        request
            .placeholders
            .iter()
            .chain(&request.found.placeholders)
            .filter_map(|at| self.credentials.get(*at))
            .find_map(|credential| {
                let name = &credential.name;
                if !is_within(credential, from, request, methods) {
                    let mut rules =
                        credential.scope.iter().filter(|rule| leads_to(rule, &request.url.host)).peekable();
                    let is_tls =
                        |rule: &Rule| rule.endpoints.iter().all(|one| one.scheme == contract::Scheme::Https);
                    let wants_tls = rules.peek().is_some()
                        && rules.all(is_tls)
                        && request.url.endpoint.scheme != contract::Scheme::Https;
                    let how = if wants_tls { ", over HTTPS" } else { "" };
                    let detail = format!("{name} is only for {}{how}", credential.scope_text);
                    Some(Decision::denied(Reason::CredentialOutOfScope).with_detail(detail))
                } else {
                    has_expired(credential, spent).filter(|_| !is_inside)
                }
            })
    }
}
