//! The denial that follows from the rules, with the rule that would have allowed the action.

use contract::{AGENT, Rule, UrlHost};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use super::place::Place;
use super::precedence::first_denial;
use super::readings::Reading;
use crate::action::Request;
use crate::outcome::{Decision, Fix, Reason};

/// What means something in a rule, in YAML or to a shell, and so is encoded in a suggested path.
const SPECIAL: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'@')
    .remove(b':')
    .remove(b'+')
    .remove(b'=');

/// Denies by the first denial among the deciding rules, or else for want of a rule.
pub(crate) fn deny(deciding: &[&Rule]) -> Decision {
    first_denial(deciding).map_or_else(|| Decision::violation(Reason::NoRule), Decision::denied_by)
}

/// The same, and where only a rule is missing, suggests one with these `methods` and this `to`.
pub(crate) fn deny_with_fix(
    deciding: &[&Rule],
    from: &str,
    place: &Place<'_>,
    methods: &[String],
    to: impl FnOnce() -> String,
) -> Decision {
    let denial = deny(deciding);
    if denial.reason() != Reason::NoRule || place.is_unreachable() {
        return denial;
    }
    denial.with_fix(Fix {
        from: (from != AGENT).then(|| from.to_owned()),
        to: to(),
        methods: methods.to_vec(),
        outside: place.service.is_none(),
    })
}

/// The `to` of the narrowest rule that would allow the request at each of these `paths`.
pub(super) fn narrowest_to(request: &Request, place: &Place<'_>, paths: Option<Vec<Reading>>) -> String {
    let endpoint = place.rule_endpoint(request.url.endpoint);
    let name = place.rule_name();
    // After an address with no port, a path that starts with a number would read as a prefix length.
    let is_name = matches!(request.url.host, UrlHost::Name(_));
    let origin = match endpoint.port {
        port if !endpoint.scheme.is_web() => format!("{}://{name}:{port}", endpoint.scheme),
        port if port == endpoint.scheme.default_port() && is_name => name,
        80 | 443 => format!("{}://{name}:{}", endpoint.scheme, endpoint.port),
        port => format!("{name}:{port}"),
    };
    let Some(all) = paths else { return origin };
    let plain = all.first().map(Vec::as_slice).unwrap_or_default();
    let is_shared = |(at, segment): &(usize, &Vec<u8>)| {
        !segment.is_empty() && all.iter().all(|reading| reading.get(*at) == Some(segment))
    };
    let shared = plain.iter().enumerate().take_while(is_shared);
    let mut segments: Vec<String> =
        shared.map(|(_, segment)| percent_encode(segment, SPECIAL).to_string()).collect();
    if all.iter().any(|reading| reading.len() > segments.len()) {
        segments.push("**".to_owned());
    }
    format!("{origin}/{}", segments.join("/")).replace("/:", "/%3A")
}
