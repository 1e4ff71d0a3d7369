//! Where a credential may go, and who may refresh it.

use std::time::Duration;

use contract::StopCondition;
use proofrange_policy::{Action, Found, Policy, Reason, Request, Route, Spent};

use crate::asking::{decide, decide_after, policy, request, verdict};

const MAIL: &str = "allow: [wiki, mail.test, other.test]
credentials:
  OTHER: {from_env: A, for: [other.test], ask: true}
  MAIL: {from_env: B, for: [mail.test/v1/**, wiki.example.test], methods: [GET], expires: 30m}";

fn with_mails_placeholder(line: &str) -> Request {
    Request { placeholders: vec![1], ..request(line) }
}

fn after(minutes: u64) -> Spent {
    Spent { elapsed: Duration::from_secs(60 * minutes), ..Spent::default() }
}

#[test]
fn a_placeholder_is_swapped_only_within_its_scope() {
    let policy = policy(MAIL);
    let decision = decide(&policy, &with_mails_placeholder("GET mail.test/v1/inbox"));
    assert_eq!(
        (decision.permit().unwrap().credentials(), &decision.about().credentials[..]),
        (&[1][..], &["MAIL".to_owned()][..])
    );
    for line in [
        "GET mail.test/v2",
        "GET mail.test/v1/../v2",
        "POST mail.test/v1/inbox",
        "GET mail.test/v1/inbox?_method=DELETE",
        "GET http://mail.test/v1/inbox",
        "GET other.test/v1/inbox",
        "GET unlisted.test",
    ] {
        let decision = decide(&policy, &with_mails_placeholder(line));
        assert_eq!(verdict(&decision), (Reason::CredentialOutOfScope, true), "{line}");
        assert_eq!(decision.trips().next(), Some(StopCondition::SecretInRequest));
        assert_eq!(decision.detail().unwrap().ends_with("over HTTPS"), line.contains("http://"), "{line}");
    }
}

#[test]
fn a_placeholder_in_a_body_is_held_to_its_scope_and_never_swapped() {
    let in_body =
        |line| Request { found: Found { placeholders: vec![1], ..Found::default() }, ..request(line) };
    assert!(decide(&policy(MAIL), &in_body("GET mail.test/v1/a")).permit().unwrap().credentials().is_empty());
    assert_eq!(decide(&policy(MAIL), &in_body("GET other.test")).reason(), Reason::CredentialOutOfScope);
}

#[test]
fn a_service_gets_no_secret_even_under_the_name_that_it_is_for() {
    let decision = decide_after(&policy(MAIL), &with_mails_placeholder("GET wiki.example.test"), after(31));
    let permit = decision.permit().unwrap();
    assert!(permit.credentials().is_empty() && !permit.is_trusted_with_secrets());
}

#[test]
fn a_credential_expires_and_one_that_asks_waits_at_each_use() {
    let (policy, read) = (policy(MAIL), with_mails_placeholder("GET mail.test/v1/a"));
    assert_eq!(
        [29, 30].map(|minutes| decide_after(&policy, &read, after(minutes)).reason()),
        [Reason::Allowed, Reason::CredentialExpired]
    );
    let waiting = decide(&policy, &Request { placeholders: vec![0], ..request("GET other.test") });
    assert_eq!((waiting.reason(), waiting.detail()), (Reason::NeedsApproval, Some("each use of OTHER asks")));
    assert_eq!(decide(&policy, &request("GET other.test")).reason(), Reason::Allowed);
}

#[test]
fn another_account_is_refused_wherever_the_run_has_its_own() {
    let policy =
        policy("allow: [mail.test, free.test]\ncredentials: {MAIL: {from_env: B, for: [mail.test/v1/**]}}");
    let foreign =
        |line| decide(&policy, &Request { other_credential: Some("a cookie".into()), ..request(line) });
    assert_eq!(verdict(&foreign("GET mail.test/elsewhere")), (Reason::ForeignCredential, true));
    assert_eq!(foreign("GET free.test").reason(), Reason::Allowed);
}

fn with_oauth(stage: &str) -> Policy {
    let oauth = "{file: token.json, token_url: 'https://login.test/token'}";
    policy(&format!("stage: {stage}\ncredentials: {{G: {{oauth: {oauth}, for: a.test, expires: 1m}}}}"))
}

#[test]
fn the_gateway_answers_at_a_token_endpoint_and_only_for_the_runs_own_token() {
    let policy = with_oauth("bounded");
    let own = Request { refreshes: Some(0), ..request("POST login.test/token") };
    assert!(matches!(decide(&policy, &own).permit().unwrap().route(), Route::Token(0)));
    assert_eq!(decide(&policy, &request("POST login.test/token")).reason(), Reason::ForeignCredential);
    assert_eq!(policy.decide("wiki", &Action::Request(&own), Spent::default()).reason(), Reason::NoRule);
    assert_eq!(decide_after(&policy, &own, after(1)).reason(), Reason::CredentialExpired);
    assert_eq!(
        decide_after(&policy, &own, Spent { stopped: true, ..Spent::default() }).reason(),
        Reason::RunStopped
    );
}

#[test]
fn the_gateway_refreshes_a_token_only_while_a_live_run_goes_on() {
    let refresh = |stage, stopped| {
        let decision =
            with_oauth(stage).decide("", &Action::Refresh(0), Spent { stopped, ..Spent::default() });
        decision.permit().map(|permit| format!("{} {}", permit.method(), permit.url()))
    };
    assert_eq!(refresh("shadow", false).as_deref(), Some("POST https://login.test/token"));
    assert_eq!([refresh("closed", false), refresh("shadow", true)], [None, None]);
}
