//! A number passes the tool gateway, the shim and the bridge with the digits that were written.

use serde_json::{Value, json};

use crate::lab::*;
use crate::tools::{office, script};

const ARGUMENTS: &str = r#"{"to":123456789012345678901,"eth":1.234567890123456789,"usd":10.10}"#;
const RESULT: &str = r#"{"account":123456789012345678902,"rate":0.123456789012345678901,"fee":2.50}"#;

fn contract(lab: &Lab) -> Value {
    let server = office(lab, json!({ "command": ["python3", lab.text("fixtures/digits_server.py")] }));
    json!({ "tools": { "bank": server }, "ask": [{ "tool": "bank.pay" }] })
}

fn message(arguments: &str) -> String {
    let params = format!(r#"{{"name":"pay","arguments":{arguments}}}"#);
    format!(r#"{{"jsonrpc":"2.0","id":123456789012345678903,"method":"tools/call","params":{params}}}"#)
}

#[test]
fn the_server_the_card_the_record_and_the_agent_get_each_digit() {
    as_plain_user(|lab| {
        let written = message(&ARGUMENTS.replace(r#""usd""#, r#""usd":9000,"usd""#));
        let started = lab.start(contract(lab), &format!("echo '{written}' | /run/proofrange mcp bank"));
        let approval = lab.approval();
        let id = approval["id"].as_str().unwrap();
        let card = lab.proofrange(&["approvals", id]).stdout;
        for line in ["to: 123456789012345678901", "eth: 1.234567890123456789", "usd: 10.10"] {
            assert_has(&card, line);
        }
        let sent = message(ARGUMENTS);
        assert_has(&lab.proofrange(&["approvals", id, "--raw"]).stdout, &sent);
        assert_has(
            &card,
            &format!("{} bytes, SHA-256 {}", sent.len(), &evidence::digest(sent.as_bytes())[..32]),
        );
        lab.answer("approve", &approval);

        let ran = started.wait().verified(lab).exits(0);
        for words in [&ARGUMENTS.replace('"', "'"), RESULT, r#""id":123456789012345678903"#] {
            assert_has(&ran.stdout, words);
        }
        let kept = |kind, field: &str| {
            String::from_utf8(ran.kept(&ran.events(kind).last().unwrap()[field])).unwrap()
        };
        assert_eq!(kept("tool.call", "arguments"), ARGUMENTS);
        assert_eq!(kept("http.response", "request_body"), sent);
        assert_has(&kept("tool.result", "content"), RESULT);
    });
}

#[test]
fn calls_that_differ_in_their_last_digit_are_two_approvals() {
    as_plain_user(|lab| {
        let call = |last| format!(r#"call bank.pay '{{"to": 12345678901234567890{last}}}'"#);
        let started = lab.start(contract(lab), &script(&format!("{}; {}", call(1), call(2))));
        lab.answer("reject", &lab.approval());
        lab.answer("approve", &lab.approval());
        assert_has(&started.wait().verified(lab).stdout, "'to':123456789012345678902");
    });
}
