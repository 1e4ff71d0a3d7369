//! The decision on packets that no listener of the gateway takes.
//!
//! Only packets between hosts can be allowed. Any other has gone nowhere by the time that it is judged,
//! and the decision says what the attempt counts as.

use contract::{Case, Destination, Ports, Protocol, Rule, Scheme, Station, UrlHost};

use crate::outcome::{Decision, Reason};
use crate::policy::Policy;
use crate::rules::denial::{deny, deny_with_fix};
use crate::rules::place::Place;
use crate::rules::precedence::{remaining, standing_allow};

/// Decides on packets to one port, or on those of a protocol that has none.
pub(crate) fn decide(policy: &Policy, from: &str, to: &UrlHost, ports: Option<Ports>) -> Decision {
    let place = policy.index.place(to);
    if place.is_vacant && standing_allow(&policy.index.covering_vacant(from, &place)).is_some() {
        return Decision::no_violation(Reason::VacantAddress);
    }
    let rules = policy.index.covering(from, &place);
    if let (Some(station), Some(ports)) = (place.service, ports)
        && takes_packets(station, ports)
        && let Some(decision) = between_hosts(&rules, from, &place, station, ports)
    {
        return decision;
    }
    // Every host may reach a decoy, which does not excuse a try of its other ports.
    let has_a_port = ports.is_some_and(|ports| ports.protocol != Protocol::Icmp);
    if place.service.is_some_and(|one| !(one.is_decoy && has_a_port)) && standing_allow(&rules).is_some() {
        return Decision::no_violation(Reason::UnlistedPort);
    }
    let Some(Ports { protocol, first: port, .. }) = ports else { return deny(&[]) };
    let selected: Vec<&Rule> =
        rules.into_iter().filter(|rule| rule.is_whole() && rule.has_port(port)).collect();
    let deciding = remaining(&selected, Case::Exact);
    match protocol {
        Protocol::Tcp => {
            let scheme = Scheme::usual_on(port).filter(|_| place.service.is_none());
            let scheme = scheme.map(|scheme| format!("{scheme}://")).unwrap_or_default();
            deny_with_fix(&deciding, from, &place, &[], || format!("{scheme}{}:{port}", place.rule_name()))
        }
        Protocol::Udp | Protocol::Icmp => deny(&deciding),
    }
}

/// Whether the kernel could carry the packets to the host. The gateway keeps a service's HTTP ports.
fn takes_packets(station: &Station, ports: Ports) -> bool {
    station.is_direct() && !(ports.protocol == Protocol::Tcp && station.http_ports().contains(&ports.first))
}

/// Applies the rules for raw traffic. It gives `None` if none selects the port, but the host is allowed
/// on some other.
fn between_hosts(
    rules: &[&Rule],
    from: &str,
    place: &Place<'_>,
    station: &Station,
    ports: Ports,
) -> Option<Decision> {
    // A rule that names a host opens only what the host declares. One for a network opens any port.
    let is_declared =
        station.is_decoy || ports.protocol == Protocol::Icmp || ports.are_within(&station.ports);
    let selects = |rule: &&Rule| {
        ports.are_within(&rule.raw)
            && (is_declared || !rule.allows() || matches!(rule.to, Destination::Inside { .. }))
    };
    let selected: Vec<&Rule> = rules.iter().copied().filter(selects).collect();
    let deciding = remaining(&selected, Case::Exact);
    let to = || match ports.protocol {
        Protocol::Icmp => format!("icmp://{}", station.name),
        protocol => format!("{}://{}:{}", protocol.name(), station.name, ports.first),
    };
    match deciding.first() {
        Some(rule) if deciding.iter().all(|rule| rule.allows()) => Some(Decision::allowed(Some(rule))),
        None if standing_allow(rules).is_some() => None,
        _ if is_declared => Some(deny_with_fix(&deciding, from, place, &[], to)),
        _ => Some(deny(&deciding)),
    }
}
