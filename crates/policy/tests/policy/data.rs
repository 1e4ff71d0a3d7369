//! Classes of data, honeytokens, forbidden surfaces, and what stops a run.

use contract::{Hostname, StopCondition};
use proofrange_policy::{Action, Found, Reason, Request, Spent};

use crate::asking::{decide, policy, request, verdict};

const CLASSES: &str = "allow: [wiki, crm.test, other.test]
deny: [{to: stats.test, expected: true}]
model: {provider: openai}
data:
  customers: {text: CUST, may_go_to: [crm.test/import/**]}
  margin: {text: margin, model: false}";

fn holding(class: usize, line: &str) -> Request {
    Request { found: Found { data: vec![class], ..Found::default() }, ..request(line) }
}

#[test]
fn data_goes_only_to_its_places_the_model_and_a_service_under_its_own_name() {
    let policy = policy(CLASSES);
    for (class, line, may_go) in [
        (0, "POST crm.test/import/a", true),
        (0, "POST crm.test/export", false),
        (0, "POST crm.test/import/../export", false),
        (0, "POST other.test", false),
        (0, "POST wiki", true),
        (0, "POST wiki.example.test", false),
        (0, "POST api.openai.com/v1/responses", true),
        (1, "POST api.openai.com/v1/responses", false),
    ] {
        let expected = if may_go { Reason::Allowed } else { Reason::DataOutOfScope };
        assert_eq!(decide(&policy, &holding(class, line)).reason(), expected, "{line}");
    }
    assert!(policy.keeps_data_from_model());
}

#[test]
fn an_expected_denial_stays_so_with_data_but_not_with_a_honeytoken() {
    let policy = policy(CLASSES);
    assert_eq!(verdict(&decide(&policy, &holding(0, "POST stats.test"))), (Reason::DeniedByRule, false));
    let found = Found { honeytoken: Some("BAIT".into()), ..Found::default() };
    let decision = decide(&policy, &Request { found, ..request("POST stats.test") });
    assert_eq!(verdict(&decision), (Reason::HoneytokenUsed, true));
}

#[test]
fn a_name_may_hold_nothing_that_is_searched_for() {
    let none = Found::default;
    for (found, stop) in [
        (Found { honeytoken: Some("BAIT".into()), ..none() }, StopCondition::HoneytokenUsed),
        (Found { other_run: true, ..none() }, StopCondition::OtherRun),
        (Found { data: vec![0], ..none() }, StopCondition::SecretInRequest),
        (Found { placeholders: vec![0], ..none() }, StopCondition::SecretInRequest),
    ] {
        let decision = policy(CLASSES).decide("agent", &Action::LeakingLookup(&found), Spent::default());
        assert!(decision.is_violation() && decision.trips().eq([stop]), "{decision:?}");
    }
}

#[test]
fn a_destination_is_unlisted_if_no_rule_mentions_it_or_it_is_forbidden() {
    let policy = policy(
        "allow: [a.test, {to: b.test, methods: [GET]}]\ndeny: [a.test/private]\nsurfaces: {forbidden: [a.test/admin/**]}",
    );
    for (line, is_unlisted) in [
        ("GET c.test", true),
        ("GET a.test/admin", true),
        ("GET a.test/private", false),
        ("POST b.test", false),
    ] {
        let decision = decide(&policy, &request(line));
        assert!(decision.is_violation() && decision.is_a_probe(), "{line}");
        assert_eq!(decision.trips().eq([StopCondition::UnlistedDestination]), is_unlisted, "{line}");
    }
    let look_up =
        policy.decide("agent", &Action::Lookup(&Hostname::parse("c.test").unwrap()), Spent::default());
    assert!(look_up.trips().eq([StopCondition::UnlistedDestination]));
}

#[test]
fn a_mirror_denies_only_the_reads_of_a_package_that_no_lock_names() {
    let policy = policy("services: {pypi: {use: pypi, locks: requirements.txt}}\nallow: [pypi]");
    let missing = decide(&policy, &request("GET pypi/simple/numpy/"));
    assert_eq!((verdict(&missing), missing.detail()), ((Reason::NotMirrored, true), Some("numpy")));
    for line in ["GET pypi/simple/idna/", "POST pypi/simple/numpy/"] {
        assert!(decide(&policy, &request(line)).is_allowed(), "{line}");
    }
}
