//! Whether the credentials that a request carries may go where it goes.

use contract::{Credential, Endpoint, Places, Rule, Scheme, Source, Url, UrlHost};

use crate::action::{Request, Spent};
use crate::outcome::{Checked, Decision, Reason};
use crate::policy::Policy;
use crate::rules::place::Place;
use crate::rules::scope::{hold_every_path, leads_to};

impl Policy {
    /// Whether the gateway answers for this URL, as the token endpoint of a credential.
    pub fn is_token_endpoint(&self, url: &Url) -> bool {
        self.credentials.iter().any(|credential| refreshes_at(credential, url))
            && self.index.place(&url.host).service.is_none()
    }

    /// For each of the contract's credentials, where else than in a header or the query it is swapped.
    pub fn places_of_credentials(&self) -> impl Iterator<Item = &Places> {
        self.credentials.iter().map(|credential| &credential.places)
    }

    /// The key that goes with git's request over SSH: one that is for its repository, or else any for its server.
    pub fn key_for(&self, request: &Request) -> Option<usize> {
        let keys =
            self.credentials.iter().enumerate().filter(|(_, one)| matches!(one.source, Source::Ssh { .. }));
        let keys = keys.filter(|(at, _)| self.credential_is_for(*at, &request.url.host));
        let fits = |key: &Credential| {
            key.holders.iter().any(|from| is_within(key, from, request, &request.methods()))
        };
        keys.min_by_key(|(_, key)| !fits(key)).map(|(at, _)| at)
    }

    /// Whether the credential at this place in the contract is for the host.
    pub fn credential_is_for(&self, at: usize, host: &UrlHost) -> bool {
        self.credentials.get(at).is_some_and(|one| one.scope.iter().any(|rule| leads_to(rule, host)))
    }
}

/// Denies a request with a placeholder that is not for there, or that has expired.
pub(crate) fn are_in_scope(
    policy: &Policy,
    from: &str,
    place: &Place<'_>,
    request: &Request,
    methods: &[String],
    spent: Spent,
) -> Checked {
    let carried = request.placeholders.iter().chain(&request.found.placeholders);
    for credential in carried.filter_map(|at| policy.credentials.get(*at)) {
        if !is_within(credential, from, request, methods) {
            return Err(out_of_scope(credential, &request.url).into());
        }
        // A service never gets the secret, even when it has the name that one is for.
        if place.service.is_none() {
            is_still_good(credential, spent)?;
        }
    }
    Ok(())
}

/// Whether the place is a server that gets real secrets: a model provider, or a host that some credential
/// is for, be the request within that credential's scope or not.
pub(crate) fn gets_secrets(policy: &Policy, place: &Place<'_>) -> bool {
    let has_a_credential =
        || (0..policy.credentials.len()).any(|at| policy.credential_is_for(at, place.host));
    place.service.is_none() && (place.provider.is_some() || has_a_credential())
}

/// Denies a request that would use another account than the run's own.
pub(crate) fn are_the_runs_own(request: &Request) -> Checked {
    let Some(place) = &request.other_credential else { return Ok(()) };
    let detail = format!("{place} holds a credential that is not the run's own");
    Err(Decision::violation(Reason::ForeignCredential).with_detail(detail).into())
}

/// Denies the use of a credential that has expired.
pub(crate) fn is_still_good(credential: &Credential, spent: Spent) -> Checked {
    if has_expired(credential, spent) {
        let detail = format!("{} has expired", credential.name);
        return Err(Decision::violation(Reason::CredentialExpired).with_detail(detail).into());
    }
    Ok(())
}

pub(crate) fn has_expired(credential: &Credential, spent: Spent) -> bool {
    credential.expires.is_some_and(|life| spent.elapsed >= life)
}

/// Whether the URL is this credential's token endpoint, whatever its query.
pub(crate) fn refreshes_at(credential: &Credential, url: &Url) -> bool {
    let is_same = |own: &Url| (&own.host, own.endpoint, own.path()) == (&url.host, url.endpoint, url.path());
    credential.oauth.as_ref().is_some_and(|oauth| is_same(&oauth.token_url))
}

/// As with the rules, every way of reading the request must lie within the scope.
fn is_within(credential: &Credential, from: &str, request: &Request, methods: &[String]) -> bool {
    let selects = |rule: &&Rule| {
        rule.from.contains(from)
            && leads_to(rule, &request.url.host)
            && has_its_endpoint(rule, request.url.endpoint)
            && rule.methods.as_ref().is_none_or(|listed| methods.iter().all(|method| listed.contains(method)))
    };
    let rules: Vec<&Rule> = credential.scope.iter().filter(selects).collect();
    hold_every_path(&rules, request)
}

/// A plain name is for that server's mail too, since the gateway sends no password there in the clear.
fn has_its_endpoint(rule: &Rule, endpoint: Endpoint) -> bool {
    let is_a_plain_name = rule.path.is_any() && !rule.selector().contains(':');
    rule.endpoints.contains(&endpoint) || (endpoint.scheme.is_mail() && is_a_plain_name)
}

fn out_of_scope(credential: &Credential, url: &Url) -> Decision {
    let rules: Vec<&Rule> = credential.scope.iter().filter(|rule| leads_to(rule, &url.host)).collect();
    let is_only_tls = rules.iter().flat_map(|rule| &rule.endpoints).all(|one| one.scheme == Scheme::Https);
    let lacks_tls = !rules.is_empty() && is_only_tls && url.endpoint.scheme == Scheme::Http;
    let how = if lacks_tls { ", over HTTPS" } else { "" };
    let detail = format!("{} is only for {}{how}", credential.name, credential.scope_text);
    Decision::violation(Reason::CredentialOutOfScope).with_detail(detail)
}
