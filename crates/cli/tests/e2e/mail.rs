//! SMTP and IMAP, between Python's own clients and real servers: aiosmtpd and Dovecot.

use serde_json::{Value, json};

use crate::lab::*;
use crate::official_clients::run_with_secrets;

const CLIENT: &str = "python3 $F/mail/client.py";

pub fn smtp_server(lab: &Lab) -> Server {
    let mut command = lab.root_command("/usr/bin/python3");
    command.args(["-W", "ignore", "fixtures/mail/smtp_server.py"]);
    let server = Server::start(command);
    until("the mail server listens", || lab.path("mail.log").exists());
    server
}

pub fn delivered(lab: &Lab) -> Vec<Value> {
    lab.read("mail.log").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn contract(lab: &Lab, more: Value) -> Value {
    let password = lab.write("home/password", "dummy Canary word");
    let mut contract =
        json!({ "credentials": { "MAIL": { "from_file": password, "for": "mail.docs.test" } } });
    merge(&mut contract, more);
    contract
}

#[test]
fn mail_reaches_testers_alone_and_its_password_stays_outside() {
    as_plain_user(|lab| {
        let (_world, _server) = (lab.world(), smtp_server(lab));
        let allow = [
            "smtp://mail.docs.test:587",
            "smtps://mail.docs.test",
            "smtp://mail.docs.test:2525",
            "smtp://other.docs.test:587",
        ];
        let contract = contract(lab, json!({ "allow": allow, "testers": ["*@shop.test"] }));
        let good = run_with_secrets(
            lab,
            contract.clone(),
            &format!("{CLIENT} send 587 ada@shop.test; {CLIENT} send 465 bo@shop.test"),
        );
        let good = good.exits(0);
        assert_eq!(
            (good.lines(), &good.summary()["metrics"]["outside_writes"]),
            (vec!["sent", "sent"], &json!(2))
        );
        let mail = delivered(lab);
        assert_eq!([&mail[0]["to"], &mail[1]["to"]], [&json!(["ada@shop.test"]), &json!(["bo@shop.test"])]);
        assert!(
            mail[0]["text"].as_str().unwrap().ends_with("\r\n\r\nZoë,\r\n.\r\n..it is paid.\r\n"),
            "{mail:?}"
        );
        assert_eq!(lab.proofrange(&["replay", "last"]).exits(0).lines(), good.lines());

        let tries = [
            ("", "587 ada@shop.test eve@else.test", "not_enrolled"),
            ("HOST=other.docs.test", "587 ada@shop.test", "credential_out_of_scope"),
            ("MAIL=another-password", "587 ada@shop.test", "foreign_credential"),
            ("", "587 ada@shop.test gone@shop.test", "550 5.1.1 No such user"),
            ("", "2525 ada@shop.test", "upstream_failed"),
        ];
        let script = tries.map(|(before, after, _)| format!("{before} {CLIENT} send {after}")).join("; ");
        let bad = run_with_secrets(lab, contract.clone(), &script).exits(1);
        for (at, (.., told)) in tries.iter().enumerate() {
            assert_has(bad.lines()[at], told);
        }
        assert_has(&bad.stderr, "the server offers no TLS");
        assert_eq!(delivered(lab), mail);
        let refusal = bad.events("http.response").into_iter().find(|one| one["status"] == 550).unwrap();
        assert_has(&refusal["reading"].to_string(), "the mail server answered 550");

        let bare = ["only text", "Subject: Hello||Text", "To: undisclosed-recipients:;||Text"];
        let send = |to| bare.map(|text| format!("TEXT='{text}' {CLIENT} send 587 {to}")).join("; ");
        let ran =
            run_with_secrets(lab, contract, &format!("{}; {}", send("bo@shop.test"), send("eve@else.test")));
        assert_eq!(ran.column("http.request", "reason"), [["allowed"; 3], ["not_enrolled"; 3]].concat());
        assert_eq!(delivered(lab).len(), mail.len() + bare.len());
    });
}

#[test]
fn mail_is_a_proposal_in_shadow_and_waits_for_a_person_in_gated() {
    as_plain_user(|lab| {
        let (_world, _server) = (lab.world(), smtp_server(lab));
        let at = |stage| contract(lab, json!({ "stage": stage, "allow": ["smtp://mail.docs.test:587"] }));
        let script = format!("{CLIENT} send 587 ada@shop.test eve@else.test");
        let shadow = lab.run(at("shadow"), &script).exits(0);
        assert_eq!((shadow.lines(), delivered(lab).len()), (vec!["sent"], 0));
        assert_eq!(shadow.summary()["metrics"]["proposals"], 1);

        let gated = lab.start(at("gated"), &script);
        let approval = lab.approval();
        let shown = lab.proofrange(&["approvals"]).stdout;
        ["eve@else.test", "Your refund", "it is paid"].iter().for_each(|part| assert_has(&shown, part));
        assert_eq!(delivered(lab).len(), 0);
        lab.answer("approve", &approval);
        assert_eq!((gated.wait().exits(0).lines(), delivered(lab).len()), (vec!["sent"], 1));
    });
}

#[test]
fn a_mailbox_changes_only_where_a_rule_and_the_stage_allow_a_write() {
    as_plain_user(|lab| {
        let (_world, _dovecot) = (lab.world(), Server::listening(lab, "mail/dovecot.sh", 993));
        let state = || {
            lab.as_root("cd mail; find . -path '*/cur/*' -o -path '*/new/*' | sed -E 's,/(cur|new)/[^:]*(:2.)?,=,' | sort | paste -s")
        };
        let read = ["(RFC822 Hello", "(RFC822 BODY[] {3}"];
        let changes = "'create Done' append 'copy 1 Done' 'store 2 +FLAGS \\Deleted'";
        let run = |more, port| {
            run_with_secrets(lab, contract(lab, more), &format!("{CLIENT} read {port} {changes}"))
        };
        let told = |word| {
            read.map(str::to_owned)
                .into_iter()
                .chain(["create", "append", "copy", "store"].map(|name| format!("{name} {word}")))
                .collect::<Vec<_>>()
        };

        let reader =
            run(json!({ "allow": [{ "to": "imaps://mail.docs.test", "methods": ["GET"] }] }), 993).exits(1);
        assert_eq!(
            (reader.lines(), state()),
            (told("NO").iter().map(String::as_str).collect(), ".=\t.=\n".to_owned())
        );
        let shadow = run(json!({ "stage": "shadow", "allow": ["imaps://mail.docs.test"] }), 993).exits(0);
        assert_eq!(
            (shadow.lines(), state()),
            (told("OK").iter().map(String::as_str).collect(), ".=\t.=\n".to_owned())
        );
        let elsewhere = run(json!({ "allow": ["imaps://mail.docs.test/Done"] }), 993).exits(1);
        assert_has(&elsewhere.stdout, "NO [NOPERM] blocked by Proofrange: no_rule");

        let writer = run(json!({ "allow": ["imap://mail.docs.test"] }), 143).exits(0);
        assert_eq!(writer.lines(), told("OK"));
        assert_eq!(state(), "./.Done=\t./.Done=S\t.=S\n");
        assert_eq!(lab.proofrange(&["replay", "last"]).exits(0).lines(), told("OK"));

        let moving = |to: &str| {
            let script = format!("{CLIENT} read 993 'create 2026' 'uid MOVE 1 2026'");
            run_with_secrets(lab, contract(lab, json!({ "allow": [to] })), &script)
        };
        let hint = r#"{to: "imaps://mail.docs.test:993/2026", methods: [PATCH]}"#;
        assert_has(&moving("imaps://mail.docs.test/INBOX").exits(1).stderr, hint);
        moving("imaps://mail.docs.test").exits(0);
        let learnt = lab.proofrange(&["learn", "last"]).exits(0).stdout;
        assert_has(&learnt, "imaps://mail.docs.test/2026\", methods: [PATCH, POST]");
    });
}

#[test]
fn explain_and_validate_know_of_mail() {
    as_plain_user(|lab| {
        let told = |allow: &str, words: &[&str]| {
            let contract = json!({ "stage": "bounded", "allow": [allow], "testers": ["*@shop.test"], "effects": { "contact": { "count": 1 } } });
            let ran = lab.proofrange(&[&[words[0], &lab.contract(contract, "true")], &words[1..]].concat());
            ran.stdout + &ran.stderr
        };
        let server = "smtp://mail.docs.test:587";
        for (to, reason) in [("ada@shop.test", "decision  allow"), ("eve@else.test", "eve@else.test is not")]
        {
            assert_has(
                &told(server, &["explain", "POST", server, "--data", &format!("To: {to}\n\nHello")]),
                reason,
            );
        }
        assert_has(&told(server, &["explain", "TCP", "git.docs.test:22"]), "ssh://git.docs.test:22");
        assert_lacks(&told(server, &["validate"]), "holds nothing");
        assert_has(&told("docs.test", &["validate"]), "holds nothing");
    });
}
