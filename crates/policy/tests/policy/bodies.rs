//! When a body is read whole, and what becomes of a request that cannot be read.

use proofrange_policy::{Action, Found, Reason, Request, Spent};

use crate::asking::{decide, policy, request, verdict};

#[test]
fn a_body_that_must_be_read_whole_does_not_leave_unread() {
    let bait = "honeytokens: [{env: BAIT}]";
    for (sections, line, is_whole) in [
        ("allow: [a.test]", "POST a.test", false),
        ("allow: [{to: a.test, args: {a: false}}]", "POST a.test", true),
        ("allow: [{to: a.test, effects: [publish]}]", "POST a.test", true),
        ("ask: [wiki]", "POST wiki", true),
        ("allow: [a.test]\nstage: shadow", "POST a.test", true),
        ("allow: [a.test]\nstage: gated", "GET a.test", false),
        (&format!("allow: [a.test]\n{bait}"), "POST a.test", true),
        (&format!("allow: [wiki]\n{bait}"), "POST wiki", false),
        (&format!("allow: [{{to: a.test, inspect: false}}]\n{bait}"), "POST a.test", false),
        ("model: {provider: openai}", "POST api.openai.com/v1/responses", true),
    ] {
        let policy = policy(sections);
        assert_eq!(
            policy.scrutiny("agent", &request(line), Spent::default()).is_whole,
            is_whole,
            "{sections}"
        );
        let unread = decide(&policy, &Request { unreadable: Some("it is a zip".into()), ..request(line) });
        assert_eq!(
            unread.reason(),
            if is_whole { Reason::Uninspectable } else { Reason::Allowed },
            "{sections}"
        );
    }
}

#[test]
fn a_websocket_cannot_meet_a_condition_or_be_searched() {
    for (sections, reason) in [
        ("allow: [a.test]", Reason::Allowed),
        ("allow: [{to: a.test, methods: [GET]}]", Reason::NoRule),
        ("allow: [{to: a.test, args: {a: false}}]", Reason::Uninspectable),
        ("allow: [a.test]\nhoneytokens: [{env: BAIT}]", Reason::Uninspectable),
    ] {
        assert_eq!(decide(&policy(sections), &request("WEBSOCKET a.test")).reason(), reason, "{sections}");
    }
}

#[test]
fn the_rest_of_a_body_is_cut_for_what_turns_up_in_it_and_not_for_a_limit() {
    let policy = policy("allow: [a.test]\nlimits: {requests: 1}\neffects: {deletion: {count: 9}}");
    let rest = |start: &Request, whole: &Request| {
        let (first, spent) = (decide(&policy, start), Spent { requests: 1, ..Spent::default() });
        policy.decide("agent", &Action::Rest { request: whole, first: first.about() }, spent).reason()
    };
    let (read, write) = (request("GET a.test"), request("POST a.test"));
    let naming =
        |method: &str, start: &Request| Request { method_overrides: vec![method.into()], ..start.clone() };
    assert_eq!(rest(&write, &naming("PUT", &write)), Reason::Allowed);
    assert_eq!(rest(&read, &naming("PUT", &read)), Reason::Uninspectable);
    assert_eq!(rest(&write, &naming("DELETE", &write)), Reason::Uninspectable);
    let found = Found { other_run: true, ..Found::default() };
    assert_eq!(rest(&write, &Request { found, ..write.clone() }), Reason::OtherRun);
}

#[test]
fn a_request_that_two_servers_could_read_differently_is_denied() {
    let policy = policy("allow: [a.test, b.test]\ndeny: [a.test/admin]");
    let plain = || request("GET a.test/page");
    let claiming = |name: &str| Request { claims: vec!["a.test".into(), name.into()], ..plain() };
    for (request, expected) in [
        (claiming("A.test.:443"), (Reason::Allowed, false)),
        (claiming("b.test"), (Reason::HostDiffersFromName, true)),
        (claiming("a.test:8443"), (Reason::HostDiffersFromName, true)),
        (Request { at_sinkhole: true, ..plain() }, (Reason::HostDiffersFromName, true)),
        (Request { ambiguous: true, ..plain() }, (Reason::Malformed, true)),
        (request("connect a.test"), (Reason::Malformed, true)),
        (Request { path_overrides: vec!["/admin?a".into()], ..plain() }, (Reason::DeniedByRule, true)),
        (Request { is_cut_short: true, ..plain() }, (Reason::CutShort, false)),
    ] {
        assert_eq!(verdict(&decide(&policy, &request)), expected, "{request:?}");
    }
}

#[test]
fn what_is_no_request_has_the_reason_that_the_docs_give() {
    for (action, expected) in [
        (Action::Unreadable, (Reason::Malformed, true)),
        (Action::Oversized("its URL"), (Reason::TooLarge, true)),
        (Action::ChangedTool, (Reason::ToolChanged, true)),
        (Action::Neighbour, (Reason::NeighbourTraffic, false)),
    ] {
        assert_eq!(verdict(&policy("").decide("agent", &action, Spent::default())), expected);
    }
}
