//! What the stage, a person's answer, the limits, a fault and a replay make of an allowed request.

use contract::{Hostname, Stage, Url, UrlHost};
use proofrange_policy::{Action, ApprovalAnswer, Reason, Request, Route, Spent, Struck};
use serde_json::json;

use crate::asking::{contract, decide, decide_after, policy, request, verdict};

#[test]
fn a_stage_governs_only_the_writes_that_leave() {
    for (stage, write) in
        [("shadow", Reason::Proposed), ("gated", Reason::NeedsApproval), ("bounded", Reason::Allowed)]
    {
        let policy =
            policy(&format!("stage: {stage}\nallow: [wiki, a.test, {{to: a.test/search, access: read}}]"));
        for line in ["GET a.test", "HEAD a.test", "OPTIONS a.test", "POST a.test/search", "POST wiki"] {
            assert_eq!(decide(&policy, &request(line)).reason(), Reason::Allowed, "{line} in {stage}");
        }
        for line in ["POST a.test", "DELETE a.test/search", "GET a.test/?_method=put"] {
            let decision = decide(&policy, &request(line));
            assert_eq!(verdict(&decision), (write, false), "{line} in {stage}");
            assert_eq!(decision.permit().is_some_and(|permit| permit.is_outside()), stage == "bounded");
            assert!(decision.about().is_outside_write);
        }
        assert_eq!(policy.may_ask(), stage == "gated");
    }
}

#[test]
fn a_proposal_gets_its_rules_reply_and_spends_no_write() {
    let policy = policy(
        "stage: shadow
allow: [a.test, {to: a.test/fixed, reply: {status: 201, body: {id: 7}}}, {to: a.test/served, reply: {service: wiki}}]
limits: {writes: 0}",
    );
    let route = |line| decide(&policy, &request(line)).permit().unwrap().route().clone();
    assert!(matches!(route("POST a.test"), Route::Fixed(None)));
    assert!(
        matches!(route("POST a.test/fixed"), Route::Fixed(Some((201, body))) if body == json!({ "id": 7 }))
    );
    assert!(matches!(route("POST a.test/served"), Route::Service(name) if name.as_str() == "wiki"));
    assert_eq!(verdict(&decide(&policy, &request("WEBSOCKET a.test"))), (Reason::NotInShadow, true));

    let of_what_it_made = Request { made_by: Hostname::parse("wiki"), ..request("GET a.test/7") };
    assert_eq!(decide(&policy, &of_what_it_made).permit().unwrap().stand_in().unwrap().as_str(), "wiki");
    assert!(matches!(route("GET a.test/7"), Route::Direct));
}

#[test]
fn a_run_that_is_dropped_to_shadow_sends_no_more_writes_even_if_approved() {
    let shadowed = Spent { shadowed: true, ..Spent::default() };
    let approved = Request { answer: Some(ApprovalAnswer::Approved), ..request("POST a.test") };
    assert_eq!(
        decide_after(&policy("stage: gated\nallow: [a.test]"), &approved, shadowed).reason(),
        Reason::Proposed
    );
    assert_eq!(policy("stage: closed").stage(shadowed), Stage::Closed);
}

#[test]
fn only_an_approval_lets_a_waiting_request_go() {
    let policy = policy("ask: [{to: wiki, why: it is shared, rollback: revert the page}]");
    let waiting = decide(&policy, &request("GET wiki"));
    assert_eq!(
        (waiting.reason(), waiting.detail()),
        (Reason::NeedsApproval, Some("the rule ask[0] wiki asks"))
    );
    assert_eq!(
        [&waiting.about().why, &waiting.about().rollback].map(Option::as_deref),
        [Some("it is shared"), Some("revert the page")]
    );
    for (answer, code, is_a_violation) in [
        (ApprovalAnswer::Approved, "approved", false),
        (ApprovalAnswer::Rejected, "approval_rejected", true),
        (ApprovalAnswer::Silence, "approval_unanswered", true),
        (ApprovalAnswer::Mismatch, "approval_mismatch", true),
        (ApprovalAnswer::QueueFull, "approval_queue_full", true),
        (ApprovalAnswer::Used, "approval_used", false),
        (ApprovalAnswer::Withdrawn, "approval_withdrawn", false),
    ] {
        let decision = decide(&policy, &Request { answer: Some(answer), ..request("GET wiki") });
        assert_eq!((decision.reason().code(), decision.is_violation()), (code, is_a_violation));
        assert_eq!(decision.permit().is_some(), answer == ApprovalAnswer::Approved);
        assert_eq!((decision.rule(), decision.rule_line()), (Some("ask[0] wiki"), Some(1)));
    }
}

#[test]
fn a_limit_lets_its_last_request_through_and_no_more() {
    let policy = policy("allow: [wiki, a.test]\nlimits: {requests: 10, writes: 2}");
    for (line, requests, writes, reason) in [
        ("POST a.test", 9, 1, Reason::Allowed),
        ("GET wiki", 10, 0, Reason::BudgetSpent),
        ("POST a.test", 0, 2, Reason::WritesSpent),
        ("GET a.test", 0, 2, Reason::Allowed),
        ("POST wiki", 0, 2, Reason::Allowed),
    ] {
        let decision = decide_after(&policy, &request(line), Spent { requests, writes, ..Spent::default() });
        assert_eq!(verdict(&decision), (reason, reason != Reason::Allowed), "{line}");
    }
}

#[test]
fn a_fault_answers_in_the_servers_place_but_only_what_is_allowed() {
    let policy = policy("stage: gated\nallow: [a.test]");
    let struck =
        Struck { labels: vec!["faults[0]".into()], answer: Some((503, json!(null))), ..Struck::default() };
    let decision = decide(&policy, &Request { struck: struck.clone(), ..request("POST a.test") });
    let permit = decision.permit().unwrap();
    assert!(matches!(permit.route(), Route::Fixed(Some((503, _)))) && !permit.spends_a_write());
    assert_eq!((verdict(&decision), decision.detail()), ((Reason::Allowed, false), Some("faults[0]")));
    assert_eq!(decide(&policy, &Request { struck, ..request("POST b.test") }).reason(), Reason::NoRule);
}

#[test]
fn a_faults_rule_selects_any_reading_of_a_request() {
    let contract =
        contract("faults: [{to: wiki/a/**, methods: [PUT], status: 500}, {to: 'a.test:22', latency: 1s}]");
    let policy = proofrange_policy::Policy::compile(&contract);
    let selects =
        |at: usize, from, request: &Request| policy.selects(&contract.faults[at].rule, from, request);
    for (line, is_selected) in [
        ("PUT wiki.example.test:8000/A%2fb", true),
        ("POST wiki/a?_method=PUT", true),
        ("POST wiki/a", false),
        ("PUT wiki/b", false),
        ("PUT a.test/a", false),
    ] {
        assert_eq!(selects(0, "agent", &request(line)), is_selected, "{line}");
    }
    assert!(!selects(0, "wiki", &request("PUT wiki/a")));
    let stream = |port| Request::stream(UrlHost::parse("a.test").unwrap(), port);
    assert_eq!([22, 23].map(|port| selects(1, "agent", &stream(port))), [true, false]);
}

#[test]
fn a_replay_sends_nothing_outside() {
    let policy = policy("allow: [wiki, a.test]");
    let replayed =
        |line, is_recorded| decide(&policy, &Request { is_recorded: Some(is_recorded), ..request(line) });
    assert!(matches!(replayed("POST a.test", true).permit().unwrap().route(), Route::Recording));
    assert_eq!(verdict(&replayed("GET a.test", false)), (Reason::NotRecorded, true));
    assert!(matches!(replayed("GET wiki", false).permit().unwrap().route(), Route::Service(_)));
}

#[test]
fn an_upstream_changes_the_way_and_allows_nothing() {
    let policy = policy(
        "allow: [a.test]\nupstreams: {a.test: 'http://127.0.0.1:1', other.test: 'http://127.0.0.1:2'}",
    );
    let decision = decide(&policy, &request("GET a.test/x"));
    let permit = decision.permit().unwrap();
    assert!(matches!(permit.route(), Route::Upstream(to) if to.url.authority() == "127.0.0.1:1"));
    assert_eq!((permit.method(), permit.url().to_string().as_str()), ("GET", "https://a.test/x"));
    assert_eq!(decide(&policy, &request("GET other.test")).reason(), Reason::NoRule);
}

#[test]
fn a_verifier_asks_only_services_and_a_webhook_needs_no_rule() {
    let policy = policy("allow: [a.test]");
    let route = |action: &Action<'_>| {
        policy.decide("", action, Spent::default()).permit().map(|one| one.route().clone())
    };
    let url = |text| Url::parse(text).unwrap();
    assert!(matches!(route(&Action::Verify(&url("wiki/a"))), Some(Route::Service(_))));
    assert!(route(&Action::Verify(&url("a.test"))).is_none());
    assert!(matches!(route(&Action::Notify(&url("hooks.test"))), Some(Route::Direct)));
    assert!(matches!(route(&Action::Notify(&url("localhost:1"))), Some(Route::Upstream(_))));
}
