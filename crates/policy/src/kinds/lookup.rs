//! The decision on a look-up of a name. The name server never forwards one, so this says only which
//! address the host is given, and whether asking was a violation.

use contract::{AGENT, Case, Hostname, Rule, UrlHost};

use crate::action::Found;
use crate::checks::data;
use crate::outcome::{Decision, Reason};
use crate::policy::Policy;
use crate::rules::denial::deny_with_fix;
use crate::rules::precedence::{denial_order, is_replaced, standing_allow};

/// Allows the look-up of a name at which some rule lets the host do something.
pub(crate) fn decide(policy: &Policy, from: &str, name: &Hostname) -> Decision {
    if name.is_localhost() {
        return Decision::no_violation(Reason::LocalName);
    }
    if name.is_under("in-addr.arpa") || name.is_under("ip6.arpa") {
        return Decision::no_violation(Reason::ReverseLookup);
    }
    let to = UrlHost::Name(name.clone());
    if policy.serves_tools(&to) {
        return Decision::allowed(None);
    }
    let place = policy.index.place(&to);
    if place.service.is_some_and(|own| own.name.as_str() == from && own.is_direct()) {
        return Decision::no_violation(Reason::LocalName);
    }
    let rules = policy.index.covering(from, &place);
    if let Some(allow) = standing_allow(&rules) {
        return Decision::allowed(Some(allow));
    }
    // Apt asks in this way whether a server has moved to another port.
    let server = ["_http._tcp.", "_https._tcp."].iter().find_map(|start| name.as_str().strip_prefix(start));
    if let Some(server) = server.and_then(Hostname::parse).filter(|own| !own.as_str().starts_with('_')) {
        return decide(policy, from, &server);
    }
    // A task's author has chosen what its services look for, and a name with no dot is no place outside.
    let stays_inside = place.service.is_some() || !name.as_str().contains('.');
    if policy.is_a_sample && rules.is_empty() && (from != AGENT || stays_inside) {
        return Decision::no_violation(Reason::NotFound);
    }
    deny_with_fix(deciding_denial(rules).as_slice(), from, &place, &[], || place.rule_name())
}

/// A look-up has no path or method, so a denial of the whole name speaks for it before a narrower one.
fn deciding_denial(mut rules: Vec<&Rule>) -> Option<&Rule> {
    rules.retain(|rule| !rule.allows());
    if rules.iter().any(|rule| rule.is_whole()) {
        rules.retain(|rule| rule.is_whole());
    }
    rules.sort_by_key(|rule| denial_order(rule));
    rules.iter().copied().find(|rule| !is_replaced(rule, &rules, Case::Exact))
}

/// Denies a name in which something was found. No scope admits a name, whatever it holds.
pub(crate) fn deny_leak(policy: &Policy, found: &Found) -> Decision {
    if let Err(denial) = data::has_no_bait(found) {
        return *denial;
    }
    match found.data.first().and_then(|at| policy.data.get(*at)) {
        Some(class) => data::out_of_scope(class),
        None => Decision::violation(Reason::CredentialOutOfScope),
    }
}
