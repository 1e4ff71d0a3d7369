//! What a narrower rule keeps of a wider one, and what a rule with no port covers.

use contract::Offering;
use proofrange_policy::{Action, Fields, Policy, Reason, Request, Retry, Spent};
use serde_json::{Value, json};

use crate::asking::{decide, using, with_body};

/// `rules` are sections with commas between them.
fn policy(rules: &str) -> Policy {
    let hosts = "agent: {command: x, task: pay ada}, services: {wiki: {command: x, http: 8000}}";
    let text = format!("{{version: 1, stage: bounded, {hosts}, tools: {{bank: {{command: x}}}}, {rules}}}");
    Policy::compile(&contract::parse("test", &text, "/".as_ref()).unwrap())
}

fn request(method: &str, url: &str, body: &Value) -> Request {
    with_body(&format!("{method} {url}"), body)
}

fn reason(rules: &str, request: &Request) -> Reason {
    decide(&policy(rules), request).reason()
}

fn to_the_bank(kind: Offering, name: &str, arguments: &Value) -> Request {
    using(kind, &format!("bank.{name}"), arguments)
}

#[test]
fn a_narrower_rule_keeps_each_condition_that_it_does_not_state_again() {
    let wide = "{to: a.test/**, args: {amount: {maximum: 50}, unit: {const: eur}}}";
    let raised = "{to: a.test/refunds/**, args: {Amount: {maximum: 10000}}}";
    for (narrower, amount, unit, wanted) in [
        ("a.test/refunds/1", 50, "eur", Reason::Allowed),
        ("a.test/refunds/1", 9000, "eur", Reason::ConditionFailed),
        (raised, 9000, "eur", Reason::Allowed),
        (raised, 9000, "usd", Reason::ConditionFailed),
        (&format!("{raised}, a.test/refunds/1"), 9000, "eur", Reason::Allowed),
        (&format!("{raised}, a.test/refunds/1"), 20000, "eur", Reason::ConditionFailed),
        // A rule beside the one that raises the bound still keeps the old one.
        (&format!("{raised}, a.test/*/1"), 9000, "eur", Reason::ConditionFailed),
        ("{to: a.test/refunds/1, args: {amount: true}}", 20000, "eur", Reason::Allowed),
    ] {
        let refund = request("POST", "a.test/refunds/1", &json!({ "amount": amount, "unit": unit }));
        assert_eq!(
            reason(&format!("allow: [{wide}, {narrower}]"), &refund),
            wanted,
            "{narrower}: {amount} {unit}"
        );
    }
}

#[test]
fn a_narrower_tool_rule_keeps_grounding_links_and_the_wider_ones_else() {
    let wide = "{tool: bank.*, grounded: {to: task}, links: task, else: ask}";
    for (own, arguments, wanted) in [
        ("why: w", json!({ "to": "ada" }), Reason::Allowed),
        ("why: w", json!({ "to": "eve" }), Reason::NeedsApproval),
        ("why: w", json!({ "note": "see b.test" }), Reason::NeedsApproval),
        ("args: {to: {maxLength: 9}}", json!({ "to": "eve" }), Reason::NeedsApproval),
        ("args: {to: true}", json!({ "to": "eve" }), Reason::Allowed),
    ] {
        let rules = format!("allow: [{wide}, {{tool: bank.pay, {own}}}]");
        assert_eq!(
            reason(&rules, &to_the_bank(Offering::Tool, "pay", &arguments)),
            wanted,
            "{own} {arguments}"
        );
    }
}

#[test]
fn a_tool_rules_effects_are_only_for_its_own_hosts() {
    for (from, wanted) in [("wiki", Reason::Allowed), ("agent", Reason::ForbiddenEffect)] {
        let rules = format!(
            "allow: [{{tool: bank.pay}}, {{tool: bank.*, from: {from}, effects: payment}}], effects: {{payment: forbid}}"
        );
        assert_eq!(reason(&rules, &to_the_bank(Offering::Tool, "pay", &json!({}))), wanted);
    }
}

#[test]
fn a_denied_resource_is_denied_in_each_spelling() {
    let rules = "allow: [{resource: bank.*}], deny: [{resource: 'bank.file:///a/secret'}]";
    let read = |uri| reason(rules, &to_the_bank(Offering::Resource, uri, &Value::Null));
    assert_eq!(read("file:///a//public"), Reason::Allowed);
    assert_eq!(
        ["file:///a/%73ecret", "file:///a//secret", "file:///a/secret?x"].map(read),
        [Reason::DeniedByRule; 3]
    );
}

#[test]
fn a_deny_with_no_port_covers_every_port() {
    for (deny, wanted) in [
        ("admin.a.test", Reason::DeniedByRule),
        ("https://admin.a.test", Reason::DeniedByRule),
        ("'*.test/users'", Reason::DeniedByRule),
        ("'admin.a.test:443'", Reason::Allowed),
        ("'*.test'", Reason::Allowed),
    ] {
        let get = request("GET", "https://admin.a.test:8443/users", &Value::Null);
        assert_eq!(reason(&format!("allow: ['*.a.test:8443'], deny: [{deny}]"), &get), wanted, "{deny}");
    }
}

#[test]
fn a_mask_holds_for_each_spelling_of_its_path() {
    let policy = policy("data: {m: {from: [a.test/a/inbox/**, wiki/inbox/**], mask: true}}");
    let is_withheld = |url| policy.withholds_response_to(&request("GET", url, &Value::Null));
    for url in [
        "a.test/a//inbox/1",
        "a.test/A/Inbox/1",
        "a.test/a%2finbox/1",
        "a.test/a;x/inbox/1",
        "a.test:8443/a/inbox/1",
        "http://wiki:8000/inbox/1",
    ] {
        assert!(is_withheld(url), "{url}");
    }
    assert!(!is_withheld("a.test/a//outbox/1"));
    let rewritten =
        Request { path_overrides: vec!["/a/inbox/1".to_owned()], ..request("GET", "a.test/", &Value::Null) };
    assert!(policy.withholds_response_to(&rewritten));
}

#[test]
fn a_path_with_too_many_readings_is_told_its_bound() {
    let detail = |encodings: usize| {
        let url = format!("https://a.test/files/%{}41", "25".repeat(encodings));
        let request = request("GET", &url, &json!({}));
        let decision =
            policy("allow: [a.test/files/**]").decide("agent", &Action::Request(&request), Spent::default());
        (decision.reason(), decision.detail().is_some_and(|detail| detail.contains("more than 32 readings")))
    };
    assert_eq!([detail(31), detail(32)], [(Reason::Allowed, false), (Reason::AmbiguousPath, true)]);
}

#[test]
fn a_narrower_rule_keeps_the_fields_of_an_effect_that_it_repeats() {
    let (pays, mails) = ("effects: payment, amount: total", "effects: contact, recipients: watchers");
    let fields = json!({ "amount": 1, "total": 500, "to": "a@qa.test", "watchers": "x@else.test" });
    for (wide, narrow, wanted) in [
        (pays, "effects: payment", Reason::CapReached),
        (pays, "effects: payment, amount: amount", Reason::Allowed),
        (mails, "effects: contact", Reason::NotEnrolled),
        (mails, "effects: contact, recipients: to", Reason::Allowed),
    ] {
        let caps = "testers: ['*@qa.test'], effects: {payment: {amount: 10}}";
        let rules = format!("{caps}, allow: [{{to: a.test/*, {wide}}}, {{to: a.test/do, {narrow}}}]");
        assert_eq!(reason(&rules, &request("POST", "a.test/do", &fields)), wanted, "{narrow}");
        let rules = format!("{caps}, allow: [{{tool: bank.*, {wide}}}, {{tool: bank.do, {narrow}}}]");
        assert_eq!(reason(&rules, &to_the_bank(Offering::Tool, "do", &fields)), wanted, "{narrow}");
    }
}

#[test]
fn false_forbids_a_field_and_not_forbids_each_reading_of_a_value() {
    let args = "args: {m: false, role: {not: {const: admin}}}";
    let rules = format!("allow: [{{to: a.test, {args}}}, {{tool: bank.pay, {args}}}]");
    for (fields, wanted) in [
        (json!({ "role": ["user"] }), Reason::Allowed),
        (json!({ "role": ["user", "admin"] }), Reason::ConditionFailed),
        (json!({ "m": null }), Reason::ConditionFailed),
    ] {
        assert_eq!(reason(&rules, &request("POST", "a.test", &fields)), wanted, "{fields}");
        assert_eq!(reason(&rules, &to_the_bank(Offering::Tool, "pay", &fields)), wanted, "{fields}");
    }
}

#[test]
fn a_narrower_rule_keeps_what_a_wider_one_says_of_success_and_retries() {
    let wide = "{to: a.test, succeeds: {sent: {const: true}, id: {type: string}}, idempotency: Retry-Key}";
    let policy =
        policy(&format!("allow: [{wide}, {{to: a.test/draft, succeeds: {{sent: {{}}}}}}, a.test/post]"));
    let about = |url| {
        let request = request("POST", url, &json!({}));
        policy.decide("agent", &Action::Request(&request), Spent::default()).about().clone()
    };
    let unsent = request("GET", "a.test", &json!({ "sent": false, "id": "7" })).fields;
    assert_eq!(about("a.test/post").success.unmet(&unsent).unwrap(), "`sent` is not within its condition");
    assert_eq!(about("a.test/draft").success.unmet(&unsent), None);
    assert_eq!(about("a.test/draft").success.unmet(&Fields::default()).unwrap(), "`id` is missing");
    assert_eq!(about("a.test/post").idempotency.unwrap(), "retry-key");
    let bare =
        "{version: 1, stage: bounded, agent: {command: x}, allow: [{to: a.test, succeeds: {sent: true}}]}";
    assert_eq!(
        contract::parse("test", bare, "/".as_ref()).err().unwrap().message(),
        "a condition is a JSON Schema"
    );
}

#[test]
fn a_retry_is_no_violation_and_passes_a_cap_only_if_it_counts_once() {
    let rule = "allow: [{to: a.test, effects: [payment]}]";
    let mut spent = Spent { writes: 1, ..Spent::default() };
    spent.effects[contract::EffectClass::Payment as usize].amount = 3000.0;
    for (bound, denial) in [
        ("effects: {payment: {amount: 5000}}", Reason::CapReached),
        ("limits: {writes: 1}", Reason::WritesSpent),
    ] {
        let decide = |retry| {
            let refund = Request { retry, ..request("POST", "a.test/refunds", &json!({ "amount": 3000 })) };
            let decision =
                policy(&format!("{rule}, {bound}")).decide("agent", &Action::Request(&refund), spent);
            (decision.reason(), decision.is_violation())
        };
        assert_eq!(decide(None), (denial, true));
        assert_eq!(decide(Some(Retry::CountsAgain)), (denial, false));
        assert_eq!(decide(Some(Retry::CountsOnce)), (Reason::Allowed, false));
    }
}
