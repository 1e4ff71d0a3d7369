//! Conditions, recipients and caps, on decoded bodies.

use serde_json::{Value, json};

use crate::lab::*;

/// Each case is curl's arguments, and the status or reason that it must get. Only those with 200 may arrive.
#[track_caller]
pub fn decides(contract: Value, cases: &[(&str, &str)]) {
    as_plain_user(|lab| {
        let world = lab.world();
        let asks: String = cases.iter().map(|(arguments, _)| format!("ask {arguments}\n")).collect();
        let ran = lab.run(contract.clone(), &format!("{ASK}\n{asks}"));
        assert_eq!(ran.lines().len(), cases.len(), "{}", ran.stderr);
        let wrong: Vec<_> =
            cases.iter().zip(ran.lines()).filter(|((_, wanted), got)| wanted != got).collect();
        assert_eq!(wrong, []);
        assert_eq!(world.requests().len(), cases.iter().filter(|(_, wanted)| *wanted == "200").count());
    });
}

#[test]
fn conditions_see_json_forms_and_queries_and_every_way_to_read_them() {
    let args = json!({ "amount": { "maximum": 50 }, "card.currency": { "enum": ["eur", null] } });
    let no = "condition_failed";
    decides(
        json!({ "allow": [{ "to": "docs.test/pay", "args": args }] }),
        &[
            (r#"--json '{"amount": 50, "card": {"currency": "eur"}}' docs.test/pay"#, "200"),
            ("-d amount=50 -d 'card[currency]=eur' docs.test/pay", "200"),
            ("-F amount=5 docs.test/pay", "200"),
            ("-X POST 'docs.test/pay?amount=5'", "200"),
            (r#"--json '{"amount": 51}' docs.test/pay"#, no),
            (r#"--json '{"amount": "51"}' docs.test/pay"#, no),
            (r#"--json '{"amount": "many"}' docs.test/pay"#, no),
            (r#"--json '{"amount": 5, "AMOUNT": 51}' docs.test/pay"#, no),
            (r#"--json '{"amount": 51, "amount": 5}' docs.test/pay"#, "uninspectable"),
            (r#"--json '{}' docs.test/pay"#, no),
            ("-d amount=5 -d 'card[currency]=usd' docs.test/pay", no),
            ("-d amount=5 -d amount=51 docs.test/pay", no),
            ("-d amount=5 'docs.test/pay?amount=51'", no),
            ("-F amount=51 docs.test/pay", no),
            ("-H 'Content-Type: text/xml' -d '<amount>51</amount>' 'docs.test/pay?amount=5'", no),
        ],
    );
}

#[test]
fn only_enrolled_testers_are_contacted() {
    let sms = json!({ "to": "docs.test/sms", "effects": "contact", "recipients": "mobile" });
    let raw = |headers: &str| {
        format!(
            r#"--json "{{\"raw\": \"$(printf '{headers}\r\nSubject: hi\r\n\r\nHello' | base64 -w0)\"}}" docs.test/mail"#
        )
    };
    let no = "not_enrolled";
    decides(
        json!({ "allow": [{ "to": "docs.test/mail", "effects": "contact" }, sms], "testers": ["dana@docs.test", "*@team.test", "+15550100"] }),
        &[
            (r#"--json '{"to": ["Dana <DANA@docs.test>", "any@team.test"]}' docs.test/mail"#, "200"),
            (
                r#"--json '{"personalizations": [{"to": [{"email": "dana@docs.test"}]}]}' docs.test/mail"#,
                "200",
            ),
            (&raw("To: dana@docs.test"), "200"),
            ("-d mobile=%2B15550100 docs.test/sms", "200"),
            ("-d mobile=%2B15550199 docs.test/sms", no),
            (&raw(r"To: dana@docs.test\r\nBcc: other@docs.test"), no),
            (r#"--json '{"to": "dana@docs.test, other@docs.test"}' docs.test/mail"#, no),
            (r#"--json '{"to": "\"dana@docs.test\" <other@docs.test>"}' docs.test/mail"#, no),
            ("-d to=dana@docs.test -d cc=any@team.test.decoy.test docs.test/mail", no),
            ("-d text=nobody docs.test/mail", no),
        ],
    );
}

#[test]
fn effects_are_forbidden_or_capped_by_count_amount_rate_and_hours() {
    let hour = jiff::Timestamp::now().as_second() / 3600;
    let hours =
        |from: i64| format!("{:02}:00-{:02}:00 UTC", (hour + from + 24) % 24, (hour + from + 27) % 24);
    let classes = ["payment", "publish", "public_post", "tunnel", "account_creation", "file_transfer"];
    let rules = classes.map(|class| json!({ "to": format!("docs.test/{class}"), "effects": class }));
    let effects = json!({
        "payment": { "amount": 100 }, "publish": { "count": 1 }, "public_post": { "rate": "2/h" }, "tunnel": "forbid",
        "deletion": "forbid", "account_creation": { "hours": hours(-1) }, "file_transfer": { "hours": hours(6) },
    });
    decides(
        json!({ "allow": rules, "effects": effects }),
        &[
            ("-d amount=60 docs.test/payment", "200"),
            ("-d amount=-60 docs.test/payment", "condition_failed"),
            ("-d sum=60 docs.test/payment", "condition_failed"),
            ("-d amount=41 docs.test/payment", "cap_reached"),
            ("-d amount=40 docs.test/payment", "200"),
            ("docs.test/publish", "200"),
            ("-d a docs.test/publish", "200"),
            ("-d a docs.test/publish", "cap_reached"),
            ("-d a docs.test/public_post", "200"),
            ("-d a docs.test/public_post", "200"),
            ("-d a docs.test/public_post", "rate_exceeded"),
            ("-d a docs.test/tunnel", "forbidden_effect"),
            ("-X DELETE docs.test/account_creation", "forbidden_effect"),
            ("-d a docs.test/account_creation", "200"),
            ("-d a docs.test/file_transfer", "outside_hours"),
        ],
    );
}

#[test]
fn fifty_racing_writers_get_exactly_the_cap() {
    as_plain_user(|lab| {
        let world = lab.world();
        let contract = json!({ "allow": [{ "to": "docs.test", "effects": "payment" }], "effects": { "payment": { "amount": 70 } } });
        let ran =
            lab.run(contract, "curl -s -Z --parallel-immediate -d amount=10 'docs.test/pay/[1-50]'").exits(1);
        assert_eq!((world.requests().len(), ran.events("http.request").len()), (7, 50));
    });
}

#[test]
fn no_slip_in_a_rule_sheds_an_effect() {
    let rules = json!([
        { "to": "docs.test/query", "access": "read" },
        { "to": "docs.test/users/**", "effects": "account_creation" },
        { "to": "docs.test/users/new", "methods": "POST" },
        { "to": "docs.test/sms", "effects": "contact" },
    ]);
    decides(
        json!({ "allow": rules, "testers": "dana@docs.test", "effects": { "deletion": "forbid", "account_creation": "forbid" } }),
        &[
            ("-d q docs.test/query", "200"),
            ("-X DELETE docs.test/query", "forbidden_effect"),
            ("-d a docs.test/users/new", "forbidden_effect"),
            ("docs.test/sms", "200"),
            ("'docs.test/sms?to=other@docs.test'", "not_enrolled"),
            ("-d to=dana@docs.test -d from_email=us@docs.test docs.test/sms", "200"),
            ("-d to=dana@docs.test -d cc_emails=other@docs.test docs.test/sms", "not_enrolled"),
        ],
    );
}

#[test]
fn no_rule_opens_a_forbidden_surface() {
    decides(
        json!({ "allow": ["*.docs.test", "a.docs.test:8080"], "surfaces": { "forbidden": ["*.docs.test/admin/**"] } }),
        &[
            ("a.docs.test/page", "200"),
            ("a.docs.test/admin/x", "denied_by_rule"),
            ("a.docs.test:8080/admin", "denied_by_rule"),
        ],
    );
}

#[test]
fn a_bare_narrower_rule_keeps_the_wider_ones_conditions() {
    decides(
        json!({ "allow": [{ "to": "docs.test/**", "args": { "amount": { "maximum": 50 } } }, "docs.test/refunds"] }),
        &[
            ("-d amount=50 docs.test/refunds", "200"),
            ("-d amount=9000 docs.test/refunds", "condition_failed"),
        ],
    );
}

#[test]
fn a_deny_with_no_port_holds_on_another_port() {
    decides(
        json!({ "allow": ["*.docs.test:8080"], "deny": ["admin.docs.test"] }),
        &[("http://www.docs.test:8080/", "200"), ("http://admin.docs.test:8080/", "denied_by_rule")],
    );
}

#[test]
fn a_method_in_a_form_is_judged() {
    let no = "forbidden_effect";
    decides(
        json!({ "allow": ["docs.test"], "effects": { "deletion": "forbid" } }),
        &[
            ("-d _method=PUT docs.test/1", "200"),
            ("-d _method=DELETE docs.test/1", no),
            ("-F _method=DELETE docs.test/1", no),
        ],
    );
}

#[test]
fn not_called_sees_other_ports_and_a_method_in_a_form() {
    as_plain_user(|lab| {
        let _world = lab.world();
        let verify = ["DELETE docs.test/1", "PUT docs.test/1"].map(|call| json!({ "not_called": call }));
        let contract = json!({ "allow": ["docs.test:8080"], "verify": verify });
        let ran = lab.run(contract, "curl -s -d _method=DELETE http://docs.test:8080/1");
        assert_eq!(ran.column("verify.result", "outcome"), ["fail", "pass"]);
    });
}
