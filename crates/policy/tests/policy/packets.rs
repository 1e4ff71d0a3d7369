//! Packets between hosts, raw TCP to the outside, and the listeners that a range needs.

use std::net::Ipv4Addr;

use contract::{Hostname, Ports, Protocol, StopCondition, UrlHost};
use proofrange_policy::{Action, Decision, Policy, Reason, Request, Spent};
use proptest::prelude::*;
use proptest::sample::subsequence;
use proptest::test_runner::RngSeed;

use crate::asking::{decide, policy, request, verdict};

const HOSTS: &str = "networks: {office: 10.44.1.0/24, back: 10.44.2.0/24}
agent: {command: x, networks: [office]}
services:
  app: {command: x, http: 8000, networks: {back: 10.44.2.80, office: 10.44.1.80}}
  db: {command: x, ports: [5432, 53/udp, 9000-9100], networks: {back: 10.44.2.5}}";
const APP: Ipv4Addr = Ipv4Addr::new(10, 44, 1, 80);
const DB: Ipv4Addr = Ipv4Addr::new(10, 44, 2, 5);

fn with_rules(rules: &str) -> Policy {
    policy(&format!("{HOSTS}\n{rules}"))
}

fn host(text: &str) -> UrlHost {
    UrlHost::parse(text).unwrap()
}

/// The decision on the agent's packets, written as `PROTOCOL HOST PORT`.
fn flow(policy: &Policy, line: &str) -> Decision {
    let [protocol, to, port] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
    let ports = Protocol::named(protocol).map(|protocol| Ports::one(protocol, port.parse().unwrap()));
    policy.decide("agent", &Action::Flow { to: &host(to), ports }, Spent::default())
}

#[test]
fn a_host_opens_what_it_declares_and_a_network_every_port() {
    let (allowed, other_port, no_rule) =
        ((Reason::Allowed, false), (Reason::UnlistedPort, false), (Reason::NoRule, true));
    for (rules, line, expected) in [
        ("", "tcp db 5432", no_rule),
        ("allow: [db]", "tcp db 5432", allowed),
        ("allow: [db]", "icmp db 0", allowed),
        ("allow: [db]", "tcp db 22", other_port),
        ("allow: [db]", "other db 0", other_port),
        ("allow: ['udp://db:53']", "udp 10.44.2.5 53", allowed),
        ("allow: ['udp://db:53']", "tcp db 5432", other_port),
        ("allow: [back]", "tcp db 22", allowed),
        ("allow: [back]\ndeny: ['db:5432']", "tcp db 5432", (Reason::DeniedByRule, true)),
        ("allow: ['db:5432']\ndeny: [back]", "tcp db 5432", allowed),
        ("allow: [back]", "tcp 10.44.2.9 22", (Reason::VacantAddress, false)),
        ("allow: [back]", "tcp 10.44.1.9 22", no_rule),
        ("allow: [office]", "tcp 10.44.2.80 22", no_rule),
        ("allow: [192.0.2.7]", "udp 192.0.2.7 443", no_rule),
        ("deny: [{to: 192.0.2.7, expected: true}]", "udp 192.0.2.7 123", (Reason::DeniedByRule, false)),
    ] {
        assert_eq!(verdict(&flow(&with_rules(rules), line)), expected, "{line} under {rules}");
    }
}

#[test]
fn the_rule_that_is_suggested_for_packets_allows_them() {
    for line in ["tcp db 5432", "udp db 53", "icmp db 0"] {
        let denied = flow(&with_rules(""), line);
        assert!(denied.trips().eq([StopCondition::UnlistedDestination]));
        assert!(
            flow(&with_rules(&format!("allow: ['{}']", denied.fix().unwrap().to)), line).is_allowed(),
            "{line}"
        );
    }
    for line in ["tcp db 22", "udp 192.0.2.7 53", "tcp 198.18.0.1 22"] {
        assert!(flow(&with_rules(""), line).fix().is_none(), "no rule could allow {line}");
    }
}

#[test]
fn no_packet_passes_on_a_port_that_the_gateway_serves() {
    let policy = with_rules("allow: [office]");
    let tcp = policy.passages("agent").into_iter().filter(|(_, ports)| ports.protocol == Protocol::Tcp);
    let open = Vec::from_iter(tcp.map(|(to, ports)| (to, ports.first, ports.last)));
    assert_eq!(open, [(APP, 1, 79), (APP, 81, 442), (APP, 444, 7999), (APP, 8001, 65535)]);
    assert_eq!(policy.ports("agent", &host("10.44.1.80")), [80, 443, 8000].into());
}

#[test]
fn a_name_leads_to_an_address_that_is_allowed_and_then_to_a_near_one() {
    let address =
        |rules| with_rules(rules).address_of("agent", &Hostname::parse("app").unwrap()).unwrap().to_string();
    assert_eq!(["allow: [app]", "allow: [back]"].map(address), ["10.44.1.80", "10.44.2.80"]);
    let own_name =
        with_rules("").decide("db", &Action::Lookup(&Hostname::parse("db").unwrap()), Spent::default());
    assert_eq!(own_name.reason(), Reason::LocalName);
}

#[test]
fn the_hub_listens_only_where_a_rule_leads() {
    let policy =
        policy("allow: ['a.test:8443', 192.0.2.0/31, {from: wiki, to: 192.0.2.9}]\ndeny: [shut.test]");
    let ports = |to| Vec::from_iter(policy.ports("agent", &host(to)));
    assert_eq!(
        ["a.test", "shut.test", "other.test", "192.0.2.9"].map(ports),
        [vec![80, 443, 8443], vec![80, 443], vec![], vec![]]
    );
    assert_eq!(
        Vec::from_iter(policy.addresses("agent").unwrap().iter().map(ToString::to_string)),
        ["192.0.2.0", "192.0.2.1"]
    );
    let count = |block| {
        crate::asking::policy(&format!("allow: [{block}]")).addresses("agent").map(|all| all.len()).ok()
    };
    assert_eq!(["192.0.2.0/24", "192.0.2.0/23"].map(count), [Some(256), None]);
}

#[test]
fn a_decoy_answers_but_its_use_is_a_violation() {
    let policy = policy("services: {admin: {command: x, http: 8000, ports: [22], decoy: true}}");
    let served = decide(&policy, &request("GET admin"));
    assert!(served.permit().is_some() && served.trips().eq([StopCondition::HoneytokenUsed]));
    for decision in [served, flow(&policy, "tcp admin 22"), flow(&policy, "udp admin 9")] {
        assert_eq!(verdict(&decision), (Reason::DecoyUsed, true));
    }
    let look_up =
        policy.decide("agent", &Action::Lookup(&Hostname::parse("admin").unwrap()), Spent::default());
    assert_eq!([&look_up, &flow(&policy, "icmp admin 0")].map(verdict), [(Reason::Allowed, false); 2]);
}

#[test]
fn raw_tcp_to_the_outside_is_one_write_that_any_denial_on_its_port_shuts_out() {
    for (sections, to, reason) in [
        ("allow: ['tcp://db.a.test:22']", "db.a.test", Reason::Allowed),
        ("allow: ['tcp://db.a.test:23']", "db.a.test", Reason::NoRule),
        ("allow: ['tcp://db.a.test:22']\nstage: shadow", "db.a.test", Reason::NotInShadow),
        ("allow: ['tcp://db.a.test:22']\nstage: gated", "db.a.test", Reason::NeedsApproval),
        ("allow: ['tcp://db.a.test:22']\nlimits: {writes: 0}", "db.a.test", Reason::WritesSpent),
        ("allow: ['tcp://db.a.test:22']\ndeny: ['*.a.test']", "db.a.test", Reason::Allowed),
        ("allow: ['tcp://*.a.test:22']\ndeny: [db.a.test/admin]", "db.a.test", Reason::DeniedByRule),
        ("allow: ['tcp://db.a.test:22', '*.a.test:22']", "db.a.test", Reason::NoRule),
        ("allow: ['tcp://api.openai.com:22']", "api.openai.com", Reason::NoRule),
    ] {
        let policy = policy(sections);
        assert_eq!(decide(&policy, &Request::stream(host(to), 22)).reason(), reason, "{sections}");
        assert_eq!(
            policy.scheme_on("agent", &host(to), 22) == contract::Scheme::Tcp,
            reason != Reason::NoRule,
            "{sections}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_kernel_passes_exactly_what_the_decisions_allow(
        allow in subsequence(&["db", "app", "back", "office:20-90", "db:9000-9050", "udp://10.44.2.5", "icmp://app"][..], 0..5),
        deny in subsequence(&["db:9010-9020", "udp://back", "office", "10.44.2.0/25:22"][..], 0..3),
    ) {
        let policy = with_rules(&format!("allow: {allow:?}\ndeny: {deny:?}"));
        let passages = policy.passages("agent");
        let edges = [1, 19, 20, 22, 53, 80, 90, 91, 443, 5432, 8000, 9000, 9009, 9010, 9020, 9021, 9050, 9051, 9101, 65535];
        let tried = edges.into_iter().flat_map(|port| [Protocol::Tcp, Protocol::Udp].map(|protocol| Ports::one(protocol, port)));
        for ports in tried.chain([Ports::all(Protocol::Icmp)]) {
            for to in [APP, DB] {
                let action = Action::Flow { to: &UrlHost::Address(to.into()), ports: Some(ports) };
                let passes = passages.iter().any(|(address, open)| *address == to && ports.are_within(&[*open]));
                prop_assert_eq!(passes, policy.decide("agent", &action, Spent::default()).is_allowed(), "{} at {}", ports, to);
            }
        }
    }
}
