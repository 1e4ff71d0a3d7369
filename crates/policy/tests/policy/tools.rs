//! Messages to tool servers.

use contract::{Offering, UrlHost};
use proofrange_policy::{Reason, Request, Route, Spent, ToolAsk};
use serde_json::json;

use crate::asking::{decide, decide_after, policy, using, verdict};

const BANK: &str = "tools: {bank: {command: x}, mail: {command: x}}";

/// A call with no arguments, after `change` has had its way with it.
fn call(name: &str, change: impl FnOnce(&mut ToolAsk)) -> Request {
    let mut request = using(Offering::Tool, name, &json!({}));
    change(request.tool.as_mut().unwrap());
    request
}

fn handshake(server: &str) -> Request {
    call(&format!("{server}."), |ask| ask.offering = None)
}

#[test]
fn a_rule_for_a_server_admits_the_protocols_own_messages_but_not_what_they_name() {
    let policy =
        policy(&format!("{BANK}\nallow: [{{tool: bank.list_*, when: never}}, {{resource: bank.a}}]"));
    let subscribing = |uri: &str| {
        call("bank.", |ask| (ask.offering, ask.mentions) = (None, vec![(Offering::Resource, uri.into())]))
    };
    for (request, reason) in [
        (handshake("bank"), Reason::Allowed),
        (handshake("mail"), Reason::NoRule),
        (handshake("other"), Reason::NoRule),
        (call("bank.pay", |_| {}), Reason::NoRule),
        (call("bank.list_all", |_| {}), Reason::ConditionFailed),
        (subscribing("a"), Reason::Allowed),
        (subscribing("b"), Reason::NoRule),
        (Request { ambiguous: true, ..handshake("bank") }, Reason::Malformed),
        (Request { claims: vec!["bank".into()], ..handshake("bank") }, Reason::HostDiffersFromName),
    ] {
        assert_eq!(decide(&policy, &request).reason(), reason, "{:?}", request.tool);
    }
    let tools = UrlHost::parse("tools.range.test").unwrap();
    assert_eq!((policy.ports("agent", &tools), policy.is_outside(&tools)), ([80, 443].into(), false));
    assert!(policy.ports("agent", &UrlHost::parse("bank").unwrap()).is_empty());
}

#[test]
fn a_tool_must_be_as_it_was_pinned() {
    let pins = format!("{{pay: 'sha256:{}'}}", "0".repeat(64));
    let policy = policy(&format!("tools: {{bank: {{command: x, pins: {pins}}}}}\nallow: [{{tool: bank.*}}]"));
    assert!(decide(&policy, &call("bank.pay", |_| {})).is_allowed());
    for request in [
        call("bank.new", |_| {}),
        call("bank.pay", |ask| ask.has_changed = true),
        call("bank.pay", |ask| ask.is_unlisted = true),
    ] {
        assert_eq!(verdict(&decide(&policy, &request)), (Reason::ToolChanged, true));
    }
}

#[test]
fn one_call_may_be_made_as_often_as_the_limit_on_repeats_says() {
    let policy = policy(&format!("{BANK}\nallow: [{{tool: bank.*}}]\nlimits: {{repeats: 2}}"));
    let after = |repeats| decide(&policy, &call("bank.pay", |ask| ask.repeats = repeats)).reason();
    assert_eq!([1, 2].map(after), [Reason::Allowed, Reason::RepeatsSpent]);
}

#[test]
fn a_value_is_grounded_by_the_task_or_by_a_label_that_its_rule_names() {
    let trust =
        "trust: [{tool: bank.list, field: $.a, as: payee}, {tool: mail.read, field: $.a, as: sender}]";
    let policy = policy(&format!(
        "{BANK}\n{trust}\nallow: [{{tool: bank.pay, grounded: {{to: [task, payee]}}, else: ask}}]"
    ));
    for (to, reason) in [
        (json!("Ada"), Reason::Allowed),
        (json!(["ada", "GB29"]), Reason::Allowed),
        (json!(""), Reason::Allowed),
        (json!("GB99"), Reason::NeedsApproval),
        (json!(["ada", "eve"]), Reason::NeedsApproval),
    ] {
        let mut request = using(Offering::Tool, "bank.pay", &json!({ "to": to }));
        let labels = [("GB29", "payee"), ("GB99", "sender")];
        request.tool.as_mut().unwrap().trusted =
            labels.map(|(value, label)| (value.into(), vec![label.into()])).into();
        assert_eq!(decide(&policy, &request).reason(), reason, "{to}");
    }
}

#[test]
fn a_link_comes_from_the_task_with_or_without_its_scheme() {
    let policy = policy(&format!(
        "{BANK}\nagent: {{command: x, task: 'share https://a.test/x/'}}\nallow: [{{tool: mail.send, links: [task]}}]"
    ));
    let reason = |text| {
        decide(&policy, &using(Offering::Tool, "mail.send", &json!({ "body": { "text": text, "size": 7 } })))
            .reason()
    };
    assert_eq!(["see a.test/x", "see a.test/y"].map(reason), [Reason::Allowed, Reason::ConditionFailed]);
}

#[test]
fn a_call_to_a_remote_server_is_an_outside_write_unless_its_rule_says_read() {
    let policy = policy(
        "stage: shadow
credentials: {KEY: {from_env: A, for: far.test, expires: 1m}}
tools: {bank: {command: x}, far: {url: 'https://far.test/mcp', headers: {Key: '${KEY}'}}}
allow: [{tool: bank.*}, {tool: far.*}, {tool: far.get, access: read}]
data: {mail: {from: [far.test], mask: true}}",
    );
    assert_eq!(decide(&policy, &call("far.send", |_| {})).reason(), Reason::Proposed);
    let (read, local) =
        (decide(&policy, &call("far.get", |_| {})), decide(&policy, &call("bank.pay", |_| {})));
    let permit = read.permit().unwrap();
    assert_eq!((permit.is_outside(), permit.credentials(), permit.url().path()), (true, &[0][..], "/mcp"));
    assert!(matches!(local.permit().unwrap().route(), Route::Service(name) if name.as_str() == "bank"));
    let late = Spent { elapsed: std::time::Duration::from_secs(60), ..Spent::default() };
    assert_eq!(decide_after(&policy, &handshake("far"), late).reason(), Reason::CredentialExpired);
    assert_eq!(["far", "bank"].map(|server| policy.withholds_answers_of(server)), [true, false]);
}

#[test]
fn a_credential_that_asks_holds_up_a_call_and_not_the_handshake() {
    let policy = policy(
        "credentials: {KEY: {from_env: A, for: far.test, ask: true}}
tools: {far: {url: 'https://far.test/mcp', headers: {Key: '${KEY}'}}}
allow: [{tool: far.*}]",
    );
    assert_eq!(decide(&policy, &handshake("far")).reason(), Reason::Allowed);
    assert_eq!(decide(&policy, &call("far.get", |_| {})).reason(), Reason::NeedsApproval);
}
