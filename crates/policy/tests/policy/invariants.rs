//! What holds of every decision, whatever the stage, the rules and the request.

use proofrange_policy::{Action, ApprovalAnswer, Found, Request, Retry, Spent};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

use crate::asking::{decide_after, policy, request};

const RULES: &[&str] = &[
    "a.test",
    "'*.test'",
    "wiki",
    "{to: a.test/search, access: read}",
    "{to: b.test, methods: [GET, POST]}",
    "{to: b.test/pay, effects: [payment], reply: {service: wiki}}",
    "{to: a.test/admin/**, methods: [PUT], stages: [closed]}",
];
const REST: &str =
    "surfaces: {forbidden: ['*.test/admin/**']}\ncredentials: {KEY: {from_env: A, for: a.test}}";

fn requests() -> impl Strategy<Value = Request> {
    let methods = select(&["GET", "POST", "DELETE", "WEBSOCKET"][..]);
    let hosts = select(&["a.test", "http://a.test", "b.test", "wiki", "wiki.example.test"][..]);
    let paths = select(&["/", "/search", "/pay", "/admin", "/x/../admin", "/?_method=PUT"][..]);
    let answers = prop::option::of(select(&ApprovalAnswer::FINAL[..]));
    let retries = prop::option::weighted(0.2, select(&[Retry::CountsOnce, Retry::CountsAgain][..]));
    (methods, hosts, paths, answers, retries, prop::bool::weighted(0.3)).prop_map(
        |(method, host, path, answer, retry, has_key)| {
            let placeholders = if has_key { vec![0] } else { Vec::new() };
            Request { answer, retry, placeholders, ..request(&format!("{method} {host}{path}")) }
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn nothing_leaves_but_what_the_stage_and_the_scopes_let_out(
        stage in select(&["shadow", "gated", "bounded"][..]),
        rules in subsequence(RULES, 2..RULES.len()),
        requests in prop::collection::vec(requests(), 30),
    ) {
        let policy = policy(&format!("stage: {stage}\nallow: [{}]\n{REST}", rules.join(", ")));
        for request in requests {
            let stopped = decide_after(&policy, &request, Spent { stopped: true, ..Spent::default() });
            let baited = Request { found: Found { honeytoken: Some("BAIT".into()), ..Found::default() }, ..request.clone() };
            prop_assert!(stopped.permit().is_none() && decide_after(&policy, &baited, Spent::default()).permit().is_none());

            let decision = decide_after(&policy, &request, Spent::default());
            let Some(permit) = decision.permit() else { continue };
            prop_assert!(!decision.is_violation() && !request.url.path().contains("admin"));
            prop_assert_eq!((permit.method(), permit.url()), (request.method.as_str(), &request.url));
            if let Some(destination) = permit.destination() {
                prop_assert!(policy.decide("", &Action::Dial(&destination), Spent::default()).is_allowed());
            }
            if !permit.credentials().is_empty() {
                prop_assert!(permit.is_outside() && request.url.to_string().starts_with("https://a.test/"));
            }
            let is_a_plain_read = request.method == "GET" && !request.websocket && request.url.query().is_empty();
            if permit.is_outside() && !is_a_plain_read && request.url.path() != "/search" {
                prop_assert!(stage == "bounded" || (stage == "gated" && request.answer == Some(ApprovalAnswer::Approved)));
                prop_assert_eq!(permit.spends_a_write(), request.retry != Some(Retry::CountsOnce));
            }
        }
    }
}
