//! Matches a rule that states a scope, such as a credential's `for`, a class's `may_go_to` or a fault's `to`.
//!
//! A scope that lets something through must hold every reading of a request. One that holds something
//! back applies as soon as it holds one.

use contract::{Case, Destination, Rule, UrlHost};

use super::place::Place;
use super::readings::all_readings;
use crate::action::Request;

/// Whether the rule's destination holds this very name or address.
pub(crate) fn leads_to(rule: &Rule, host: &UrlHost) -> bool {
    rule.to.contains(&Destination::from(host))
}

/// Whether the rule's `from` and destination select the place. A service is selected under any of its names.
pub(crate) fn selects_place(rule: &Rule, from: &str, place: &Place<'_>) -> bool {
    rule.from.contains(from)
        && match place.service {
            Some(service) => rule.to.contains(&Destination::Service(service.names.clone())),
            None => leads_to(rule, place.host),
        }
}

/// Whether the rule selects some way of reading the request.
pub(crate) fn selects_some_reading(rule: &Rule, from: &str, place: &Place<'_>, request: &Request) -> bool {
    if !selects_place(rule, from, place) {
        return false;
    }
    let endpoint = request.url.endpoint;
    let has_endpoint = rule.has_endpoint(place.rule_endpoint(endpoint));
    if request.url.is_a_stream() {
        return rule.is_whole() && (has_endpoint || rule.has_port(endpoint.port));
    }
    has_endpoint
        && rule.methods.as_ref().is_none_or(|listed| request.methods().iter().any(|one| listed.contains(one)))
        && holds_some_path(rule, request)
}

/// Whether some server could take the request's path for one that the rule selects.
pub(crate) fn holds_some_path(rule: &Rule, request: &Request) -> bool {
    all_readings(request).is_none_or(|paths| paths.iter().any(|path| rule.path.matches(path, Case::Folded)))
}

/// Whether each reading of the request's path lies within one of the rules.
pub(crate) fn hold_every_path(rules: &[&Rule], request: &Request) -> bool {
    let is_held = |path: &Vec<Vec<u8>>| rules.iter().any(|rule| rule.path.matches(path, Case::Exact));
    rules.iter().any(|rule| rule.path.is_any())
        || all_readings(request).is_some_and(|paths| paths.iter().all(is_held))
}
