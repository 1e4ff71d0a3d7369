//! The decision on an HTTP request. A connection of raw TCP to the outside is judged as one such write.

use contract::{READS, Rule, UrlHost};

use super::admit::{Candidate, admit};
use super::route::route;
use crate::action::{Request, Spent};
use crate::checks::{credentials, data, effects, graphql, provider};
use crate::outcome::{About, Checked, Decision, Permit, Reason, Route, Success};
use crate::policy::Policy;
use crate::rules::grounds::Grounds;
use crate::rules::place::Place;
use crate::rules::select::select;

/// The servers that are known to act once for each value of a header on a POST, with that header.
const IDEMPOTENT: &[(&str, &str)] = &[("api.stripe.com", "idempotency-key")];

/// Decides on a request, or on its start if the body need not be read whole.
pub(crate) fn decide(policy: &Policy, from: &str, request: &Request, spent: Spent) -> Decision {
    judge(policy, from, request, spent).unwrap_or_else(|denial| *denial)
}

fn judge(policy: &Policy, from: &str, request: &Request, spent: Spent) -> Checked<Decision> {
    data::has_no_bait(&request.found)?;
    if request.ambiguous || request.method.eq_ignore_ascii_case("CONNECT") {
        return Err(Decision::violation(Reason::Malformed).into());
    }
    if !request.claims_agree() {
        return Err(Decision::violation(Reason::HostDiffersFromName).into());
    }

    let (place, methods) = (policy.index.place(&request.url.host), request.methods());
    let carries_only_what_it_may = || {
        credentials::are_in_scope(policy, from, &place, request, &methods, spent)?;
        data::may_go(policy, &request.found, request)
    };
    let grounds = match select(&policy.index, from, &place, request, &methods) {
        Ok(grounds) => grounds,
        // A denial that the contract expects stays so, whatever the request carries.
        Err(denial) if !denial.is_violation() => return Err(denial),
        // A secret that would have left says more than a missing rule does.
        Err(denial) => return carries_only_what_it_may().and(Err(denial)),
    };
    let rule = grounds.first().ok_or_else(|| Decision::violation(Reason::NoRule))?;
    if policy.is_token_endpoint(&request.url) {
        return token_request(policy, from, request, rule, spent);
    }
    carries_only_what_it_may()?;

    is_mirrored(&place, request)?;
    let provider = place.provider;
    if let Some(provider) = provider {
        provider::is_only_inference(policy, provider, request)?;
    }
    let gets_secrets = credentials::gets_secrets(policy, &place);
    if gets_secrets {
        credentials::are_the_runs_own(request)?;
    }
    let (url, route) = route(policy, &request.url, &place, rule)?;

    let is_read = provider.is_some()
        || match grounds.speak_graphql() {
            Some(all_do) => all_do && graphql::only_queries(request),
            None => grounds.is_a_read(&methods),
        };
    let charge = effects::charge(&grounds, request, &methods, !is_read);
    let permit = Permit {
        write: !is_read || !charge.effects.is_empty(),
        is_to_a_model: provider.is_some(),
        credentials: if gets_secrets { request.placeholders.clone() } else { Vec::new() },
        places: request
            .placeholders
            .iter()
            .filter_map(|at| Some((*at, policy.credentials.get(*at)?.places.clone())))
            .collect(),
        trusted_with_secrets: gets_secrets,
        ..Permit::plain(&request.method, url, route)
    };
    let candidate = Candidate {
        charge,
        credentials: policy.credentials_of(request).collect(),
        is_a_use_of_them: true,
        success: Success::new(&grounds.succeeds),
        idempotency: idempotency_header(&grounds, request),
        grounds,
    };
    Ok(admit(policy, request, candidate, permit, spent))
}

/// Decides on a request whose start was permitted as `first` describes it, now that more has been found in
/// its body. It has been counted already, so the limits have no say, and it cannot take on a capped effect.
pub(crate) fn decide_rest(
    policy: &Policy,
    from: &str,
    request: &Request,
    first: &About,
    spent: Spent,
) -> Decision {
    let unspent = Spent { now: spent.now, shadowed: spent.shadowed, ..Spent::default() };
    let again = decide(policy, from, request, unspent);
    if again.permit().is_none() {
        return again;
    }
    let is_newly_capped = |class| !first.charge.effects.contains(class) && policy.caps.contains_key(class);
    let about = again.about();
    if (about.is_outside_write && !first.is_outside_write) || about.charge.effects.iter().any(is_newly_capped)
    {
        let detail = "it names another method after its start was sent";
        return Decision::violation(Reason::Uninspectable).with_detail(detail);
    }
    Decision::allowed(None)
}

/// Decides on a host's request for a new access token. Nothing of it leaves, and no other grant is served.
fn token_request(
    policy: &Policy,
    from: &str,
    request: &Request,
    rule: &Rule,
    spent: Spent,
) -> Checked<Decision> {
    if spent.stopped {
        return Err(Decision::no_violation(Reason::RunStopped).into());
    }
    if let Some(at) = request.refreshes
        && let Some(credential) = policy.credentials.get(at)
        && credentials::refreshes_at(credential, &request.url)
        && credential.holders.iter().any(|holder| holder == from)
    {
        credentials::is_still_good(credential, spent)?;
        return Ok(Decision::permitted(
            Some(rule),
            Permit::plain("POST", request.url.clone(), Route::Token(at)),
        ));
    }
    let detail = "only the run's own credential is taken here, for no other user than its `subject`, and for one audience";
    Err(Decision::violation(Reason::ForeignCredential).with_detail(detail).into())
}

/// Denies a read of a package that no lock file of the mirror names.
fn is_mirrored(place: &Place<'_>, request: &Request) -> Checked {
    if let Some(mirror) = place.service.and_then(|service| service.mirror.as_ref())
        && READS.contains(&request.method.as_str())
        && let Some(package) = mirror.lacks(request.url.path())
    {
        return Err(Decision::violation(Reason::NotMirrored).with_detail(package).into());
    }
    Ok(())
}

/// The header by which the server is known to tell a retry from a new request.
fn idempotency_header(grounds: &Grounds<'_>, request: &Request) -> Option<String> {
    let is_its_server =
        |server: &str| matches!(&request.url.host, UrlHost::Name(name) if name.as_str() == server);
    let known = IDEMPOTENT.iter().find(|(server, _)| is_its_server(server) && request.method == "POST");
    grounds.idempotency.first().map(|name| name.as_str()).or(known.map(|(_, name)| *name)).map(str::to_owned)
}
