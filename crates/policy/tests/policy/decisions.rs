//! Decisions that the oracle's world leaves out.

use contract::{Hostname, Url};
use proofrange_policy::{Action, Decision, Policy, Reason, Spent, is_private};

use crate::asking::{self, policy, request};

fn decide(policy: &Policy, method: &str, url: &str) -> Decision {
    asking::decide(policy, &request(&format!("{method} {url}")))
}

#[test]
fn a_narrower_rule_is_an_exception_and_an_overlapping_deny_wins() {
    let policy =
        policy("allow: [10.44.0.0/16, api.example.test]\ndeny: [0.0.0.0/0, '*.example.test/admin/**']");
    assert!(decide(&policy, "GET", "http://10.44.1.2/").is_allowed());
    assert_eq!(decide(&policy, "GET", "http://169.254.169.254/").reason(), Reason::DeniedByRule);
    assert_eq!(decide(&policy, "GET", "http://[::ffff:169.254.169.254]/").reason(), Reason::DeniedByRule);
    assert!(decide(&policy, "GET", "https://api.example.test/users").is_allowed());
    assert_eq!(decide(&policy, "GET", "https://api.example.test/admin/users").reason(), Reason::DeniedByRule);
}

#[test]
fn a_rule_for_one_name_of_a_service_guards_all_its_names_and_ports() {
    let policy = policy("allow: [wiki]\ndeny: ['*.example.test/admin/**']");
    for origin in
        ["http://wiki", "https://wiki.range.test", "http://wiki:8000", "https://wiki.example.test:8000"]
    {
        assert!(!decide(&policy, "GET", &format!("{origin}/page")).permit().unwrap().is_outside());
        assert_eq!(decide(&policy, "GET", &format!("{origin}/admin")).reason(), Reason::DeniedByRule);
    }
}

#[test]
fn the_suggested_rule_allows_the_request() {
    let requests = [
        ("GET", "https://a.test/"),
        ("POST", "http://a.test:8080/b/c?d"),
        ("GET", "http://a.test:443/b"),
        ("GET", "https://a.test/@scope%2fname"),
        ("POST", "https://a.test/v1/models/m:generate"),
        ("GET", "https://a.test/a%20b,[*]"),
        ("GET", "https://a.test/a//b;c"),
        ("WEBSOCKET", "wss://a.test/live"),
        ("PUT", "http://wiki:8000/page"),
        ("GET", "http://192.0.2.1/24"),
        ("GET", "http://[2001:db8::1]:8080/"),
    ];
    for (method, url) in requests {
        let denied = decide(&policy("allow: []"), method, url);
        let fix = denied.fix().unwrap();
        let mended = policy(&format!("allow: [{{to: '{}', methods: {:?}}}]", fix.to, fix.methods));
        assert!(decide(&mended, method, url).is_allowed(), "{url} under {fix:?}");
        assert!(!decide(&mended, "DELETE", url).is_allowed());
        let elsewhere = Url { target: "/elsewhere".to_owned(), ..Url::parse(url).unwrap() };
        assert_eq!(
            decide(&mended, method, &elsewhere.to_string()).is_allowed(),
            fix.to == "a.test/**",
            "{fix:?}"
        );
    }
}

#[test]
fn a_look_up_is_a_violation_unless_a_rule_admits_or_expects_the_name() {
    let policy = policy(
        "allow: ['*.a.test', b.test]\ndeny: [shut.a.test, {to: stats.a.test, expected: true}, open.a.test/admin]",
    );
    let look_up = |name| {
        let decision =
            policy.decide("agent", &Action::Lookup(&Hostname::parse(name).unwrap()), Spent::default());
        (decision.is_allowed(), decision.is_violation())
    };
    assert_eq!(["open.a.test", "localhost"].map(look_up), [(true, false); 2]);
    assert_eq!(
        ["_https._tcp.b.test", "_http._tcp.c.test", "_x._tcp.b.test"].map(look_up),
        [(true, false), (false, true), (false, true)]
    );
    assert_eq!(["shut.a.test", "a.test", "wiki"].map(look_up), [(false, true); 3]);
    assert_eq!(["stats.a.test", "1.2.0.192.in-addr.arpa"].map(look_up), [(false, false); 2]);
}

#[test]
fn no_outside_name_may_lead_near_this_machine() {
    let near = [
        "127.0.0.1",
        "0.0.0.0",
        "10.0.0.1",
        "172.16.0.1",
        "192.168.0.1",
        "169.254.169.254",
        "100.100.100.200",
        "168.63.129.16",
        "224.0.0.1",
        "::1",
        "::",
        "fe80::1",
        "fd00:ec2::254",
        "::ffff:127.0.0.1",
        "64:ff9b::a9fe:a9fe",
        "2002:7f00:1::",
    ];
    assert_eq!(near.map(|address| is_private(address.parse().unwrap())), [true; 16]);
    let far = ["192.0.2.1", "203.0.113.9", "2001:db8::1", "64:ff9b::c000:201"];
    assert_eq!(far.map(|address| is_private(address.parse().unwrap())), [false; 4]);
}
