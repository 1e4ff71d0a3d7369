//! Where a permit leads.

use contract::{Provider, Rule, Server, ToolServer, Upstream, Url, UrlHost};

use crate::outcome::{Checked, Decision, Reason, Route};
use crate::policy::Policy;
use crate::rules::place::Place;

/// The URL to send and the way there, for a request that `rule` allows. In the stage `closed`, only a call
/// to the contract's model, or what that implies, may leave.
pub(super) fn route(policy: &Policy, url: &Url, place: &Place<'_>, rule: &Rule) -> Checked<(Url, Route)> {
    if let Some(service) = place.service {
        return Ok((url.clone(), Route::Service(service.name.clone())));
    }
    if let Some(model) = place.provider.and_then(|provider| policy.model_of(provider)) {
        return Ok(match &model.server {
            Server::Provider => (url.clone(), way_out(policy, url)),
            Server::Script(_) => (url.clone(), Route::Script),
            Server::At(base) => (under_base_url(model.provider, base, url), as_named(base)),
        });
    }
    if !policy.stage.is_live() && !rule.is_implied() {
        return Err(Decision::violation(Reason::NoRule).into());
    }
    Ok((url.clone(), way_out(policy, url)))
}

/// The way to an outside URL: to its name's upstream if the contract has one, and else to its own host.
pub(super) fn way_out(policy: &Policy, url: &Url) -> Route {
    match &url.host {
        UrlHost::Name(name) => policy.upstreams.get(name).cloned().map_or(Route::Direct, Route::Upstream),
        UrlHost::Address(_) => Route::Direct,
    }
}

/// The way to a tool server, in the range or outside it.
pub(super) fn to_tool_server(policy: &Policy, server: &ToolServer) -> Route {
    if !server.is_outside {
        return Route::Service(server.name.clone());
    }
    match way_out(policy, &server.url) {
        Route::Direct => as_named(&server.url),
        mapped => mapped,
    }
}

/// The way to a server that the operator has named. Like an upstream, it may be on this machine.
pub(super) fn as_named(url: &Url) -> Route {
    Route::Upstream(Upstream { url: url.clone(), ca: None })
}

/// Moves a provider's URL under the model's `url`. OpenAI's base URLs take the place of the version in the
/// path, and the other providers' come before it, unless they end in a version themselves.
fn under_base_url(provider: Provider, base: &Url, url: &Url) -> Url {
    let prefix = base.target.trim_end_matches('/');
    let ends_in_one = prefix.ends_with("/v1") || prefix.ends_with("/v1beta");
    let has_version = (ends_in_one && url.target.starts_with("/v1"))
        || (provider == Provider::OpenAi && !prefix.is_empty());
    let after_version = url.target.get(1..).and_then(|rest| rest.get(rest.find('/')?..));
    let rest = after_version.filter(|_| has_version).unwrap_or(&url.target);
    Url { target: format!("{prefix}{rest}"), ..base.clone() }
}
