//! Applies the rules to a request. Every way of reading it must be allowed.

use contract::{Case, Rule};

use super::denial::{deny, deny_with_fix, narrowest_to};
use super::grounds::Grounds;
use super::index::Index;
use super::place::Place;
use super::precedence::remaining;
use super::readings::{MAX_READINGS, Reading, all_readings};
use crate::action::Request;
use crate::outcome::{Checked, Decision, Reason};

/// Gives the rules that allow the request under each of `methods`, or the denial.
pub(crate) fn select<'a>(
    index: &'a Index,
    from: &str,
    place: &Place<'_>,
    request: &Request,
    methods: &[String],
) -> Checked<Grounds<'a>> {
    if request.url.is_a_stream() {
        return select_stream(index, from, place, request.url.endpoint.port);
    }
    let endpoint = place.rule_endpoint(request.url.endpoint);
    // Where no rule has a path, it does not matter how a server reads this one.
    let (paths, cases) = if index.has_paths(from, place, endpoint) {
        (all_readings(request).ok_or_else(unreadable_path)?, &[Case::Exact, Case::Folded][..])
    } else {
        (vec![Reading::new()], &[Case::Exact][..])
    };
    let mut rules = index.covering_near(from, place, &paths);
    rules.retain(|rule| rule.has_endpoint(endpoint));

    let mut grounds = Grounds::default();
    for (nth, path) in paths.iter().enumerate() {
        for method in methods {
            for &case in cases {
                let selects = |rule: &&Rule| {
                    rule.methods.as_ref().is_none_or(|listed| listed.contains(method))
                        && rule.path.matches(path, case)
                };
                let selected: Vec<&Rule> = rules.iter().copied().filter(selects).collect();
                let deciding = remaining(&selected, case);
                // The plain reading comes first, so only the path's spelling can be at fault here.
                if deciding.is_empty() && nth > 0 && endpoint.scheme.is_web() {
                    return Err(Decision::violation(Reason::AmbiguousPath).into());
                }
                if deciding.is_empty() || deciding.iter().any(|rule| !rule.allows()) {
                    // Of a command's two mailboxes, each needs a rule of its own.
                    let is_one_of_two =
                        !endpoint.scheme.is_web() && !request.path_overrides.is_empty() && !path.is_empty();
                    let paths =
                        || if is_one_of_two { Some(vec![path.clone()]) } else { all_readings(request) };
                    let to = || narrowest_to(request, place, paths());
                    return Err(deny_with_fix(&deciding, from, place, methods, to).into());
                }
                grounds.add(&deciding, &selected, case);
            }
        }
    }
    Ok(grounds)
}

fn unreadable_path() -> Decision {
    let why =
        format!("it has dots, a control character, a leading `//` or more than {MAX_READINGS} readings");
    Decision::violation(Reason::AmbiguousPath).with_detail(why)
}

/// Raw TCP is not read and could carry any request, so a `deny` of any request on its port holds.
fn select_stream<'a>(index: &'a Index, from: &str, place: &Place<'_>, port: u16) -> Checked<Grounds<'a>> {
    let on_port = index.covering(from, place).into_iter().filter(|rule| rule.has_port(port));
    let (allows, mut denies): (Vec<&Rule>, Vec<&Rule>) = on_port.partition(|rule| rule.allows());
    denies.retain(|deny| allows.iter().all(|allow| deny.shuts_stream_of(allow)));
    if !denies.is_empty() || !index.opens_a_stream(from, place, port) {
        return Err(deny(&denies).into());
    }
    let mut grounds = Grounds::default();
    grounds.add(&remaining(&allows, Case::Exact), &allows, Case::Exact);
    Ok(grounds)
}
