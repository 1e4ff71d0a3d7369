//! The decisions on what Proofrange itself sends. No host chooses these URLs.

use contract::{Credential, Model, Url, UrlHost};

use super::route::{as_named, way_out};
use crate::action::Spent;
use crate::outcome::{Decision, Permit, Reason, Route};
use crate::policy::Policy;

/// Permits a message to the operator's webhook. The operator chose its address, so it may be this machine's.
pub(crate) fn notify(policy: &Policy, url: &Url) -> Decision {
    let route = match &url.host {
        UrlHost::Name(name) if name.is_localhost() => as_named(url),
        _ => way_out(policy, url),
    };
    Decision::permitted(None, Permit::plain("POST", url.clone(), route))
}

/// Permits a verifier's GET of a service, and of nothing outside the range.
pub(crate) fn verify(policy: &Policy, url: &Url) -> Decision {
    let Some(service) = policy.index.place(&url.host).service else {
        return Decision::violation(Reason::NoRule);
    };
    Decision::permitted(None, Permit::plain("GET", url.clone(), Route::Service(service.name.clone())))
}

/// Permits the gateway's request to a credential's token endpoint. In the stage `closed`, only the model's
/// credential is refreshed.
pub(crate) fn refresh(policy: &Policy, at: usize, spent: Spent) -> Decision {
    if spent.stopped {
        return Decision::no_violation(Reason::RunStopped);
    }
    let is_scripted = policy.model.as_ref().is_some_and(Model::is_scripted);
    let is_sent = |one: &&Credential| {
        (policy.stage.is_live() && !one.is_implied) || (one.is_the_models && !is_scripted)
    };
    let credential = policy.credentials.get(at).filter(is_sent);
    let Some(oauth) = credential.and_then(|credential| credential.oauth.as_ref()) else {
        return Decision::no_violation(Reason::NoRule);
    };
    let route = way_out(policy, &oauth.token_url);
    Decision::permitted(None, Permit::plain("POST", oauth.token_url.clone(), route))
}

/// Permits one of a credential's two probes, in a live stage alone.
pub(crate) fn probe(policy: &Policy, at: usize, placeholder: &str, writes: bool) -> Decision {
    let credential = policy.credentials.get(at).filter(|_| policy.stage.is_live());
    let Some((credential, probe)) = credential.and_then(|one| Some((one, one.read_only.as_ref()?))) else {
        return Decision::no_violation(Reason::NoRule);
    };
    let (method, url) =
        if writes { (probe.refuses.0.as_str(), &probe.refuses.1) } else { ("GET", &probe.reads) };
    let url =
        &Url { target: url.target.replace(&format!("${{{}}}", credential.name), placeholder), ..url.clone() };
    let permit = Permit {
        write: writes,
        credentials: vec![at],
        places: vec![(at, credential.places.clone())],
        ..Permit::plain(method, url.clone(), way_out(policy, url))
    };
    Decision::permitted(None, permit)
}
