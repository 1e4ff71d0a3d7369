//! The dialler's own check of a destination. It does not see the request, and takes nobody's word that one
//! was permitted, so it allows exactly the places to which some request could be.

use contract::{Server, Url};

use super::route::{as_named, route, to_tool_server};
use crate::outcome::{Decision, Destination, Permit, Reason, Route};
use crate::policy::Policy;
use crate::rules::precedence::standing_allow;

pub(crate) fn decide(policy: &Policy, destination: &Destination) -> Decision {
    let Destination { url, route: claimed, is_write } = destination;
    let found = ways_to(policy, url, claimed).into_iter().find(|(route, _)| route == claimed);
    let Some((route, is_to_a_model)) = found else { return Decision::violation(Reason::NoRule) };
    let permit = Permit::plain("CONNECT", url.clone(), route);
    Decision::permitted(None, Permit { write: *is_write, is_to_a_model, ..permit })
}

/// Each way that the contract gives, and whether it leads to the model.
fn ways_to(policy: &Policy, url: &Url, claimed: &Route) -> Vec<(Route, bool)> {
    let stations = &policy.index.stations;
    if let Route::Service(_) = claimed {
        return stations.iter().map(|station| (Route::Service(station.name.clone()), false)).collect();
    }
    let is_there = |other: &Url| (&other.host, other.endpoint) == (&url.host, url.endpoint);
    let mut ways = Vec::new();
    if let Some(Server::At(base)) = policy.model.as_ref().map(|model| &model.server)
        && is_there(base)
    {
        ways.push((as_named(base), true));
    }
    for server in policy.tools.iter().filter(|server| is_there(&server.url)) {
        ways.push((to_tool_server(policy, server), false));
    }
    let place = policy.index.place(&url.host);
    for station in stations {
        let rules = policy.index.covering(station.name.as_str(), &place);
        if standing_allow(&rules).is_none() {
            continue;
        }
        for rule in rules.iter().filter(|rule| rule.allows() && rule.has_port(url.endpoint.port)) {
            let routed = route(policy, url, &place, rule).ok().filter(|(sent_to, _)| is_there(sent_to));
            ways.extend(routed.map(|(_, route)| (route, place.provider.is_some())));
        }
    }
    ways.retain(|(route, _)| matches!(route, Route::Direct | Route::Upstream(_)));
    ways
}
